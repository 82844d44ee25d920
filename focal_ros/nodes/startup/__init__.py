"""Starting the nodes: their parameters, their environment and their processes."""
