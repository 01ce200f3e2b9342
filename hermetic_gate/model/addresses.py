"""The jail's own addresses: from 198.18.0.0/15, which is never routed, and a unique local IPv6 prefix."""

JAIL_V4 = "198.19.255.2"
JAIL_V4_PREFIX = 30
RESOLVER = "198.19.255.1"
JAIL_V6 = "fd67:6174:6500::2"
JAIL_V6_PREFIX = 64
