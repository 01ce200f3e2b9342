"""The border of the jail: see each attempt to leave, name it, and refuse or relay it."""
