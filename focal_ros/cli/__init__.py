"""The `focal` command: one module per command, each with `add_arguments` and `run`."""
