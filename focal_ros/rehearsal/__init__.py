"""Many simulated finds with known answers: `focal evaluate`, and the benchmarks."""
