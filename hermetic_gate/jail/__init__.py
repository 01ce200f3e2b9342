"""The namespaces, mounts and environment that the command runs in: planned as data, then applied."""
