"""What each command does, from top to bottom. Nothing below calls back into these."""
