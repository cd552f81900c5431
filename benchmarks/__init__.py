"""Benchmarks on real photos. Run each module with `python -m` from the repository root."""
