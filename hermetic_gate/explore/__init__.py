"""Search seeded fault schedules, repeat a run, and prove that a test guards a bound."""
