"""`python -m focal_ros` is the `focal` command."""

from focal_ros.cli.main import main

main()
