"""Speed and memory, as ratios beside peers. Run `python -m benchmarks --help` in a clone."""
