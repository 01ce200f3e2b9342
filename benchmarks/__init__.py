"""gate's speed, each figure beside its baseline. docs/speed.md has the method."""
