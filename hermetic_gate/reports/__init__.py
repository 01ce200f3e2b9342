"""Ways to show a result. Each is derived from the events alone."""
