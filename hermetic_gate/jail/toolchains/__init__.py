"""What the jail must put back, after hiding the home and /tmp, for the user's tools to work.

Everything here is read from the file system and returned as data. No tool is ever started: it would
run outside the jail, and cost more than the jail itself.
"""

from hermetic_gate.jail.toolchains.discovery import Toolchains, find_toolchains

__all__ = ["Toolchains", "find_toolchains"]
