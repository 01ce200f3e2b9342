"""Find what a test depends on, by experiment. Nothing here runs anything: it is given a way to make trials."""
