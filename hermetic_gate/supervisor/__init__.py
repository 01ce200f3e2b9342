"""Run a command in a jail from the outside: one loop, its deadlines, and the record."""
