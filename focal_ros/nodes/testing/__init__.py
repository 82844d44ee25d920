"""Clients and a fake robot, for the demo, the benchmarks and the tests."""
