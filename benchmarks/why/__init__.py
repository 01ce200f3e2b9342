"""Planted dependences, for `gate why` to name."""
