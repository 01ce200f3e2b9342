"""gate's side of each runner."""
