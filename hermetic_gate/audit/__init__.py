"""List where Python code can leak, from its syntax tree. Nothing is imported or run."""
