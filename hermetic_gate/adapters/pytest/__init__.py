"""The adapter that speaks to gate's pytest plugin."""
