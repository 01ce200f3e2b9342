"""The `gate` command: one thin module for each subcommand."""
