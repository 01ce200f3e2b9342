"""The pytest side of gate. It runs in the project's own Python (3.9 or later), and needs only pytest."""

import sys

VARIABLE = "GATE_PLUGIN"  # the folder that holds the plugin and gate's socket
CARRIER = "_aix_support" if sys.platform == "darwin" else "_osx_support"
SOCKET = "socket"
