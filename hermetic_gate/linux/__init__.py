"""Thin wrappers of the system calls that Python lacks, under the names that the kernel gives them."""
