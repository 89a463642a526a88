"""Benchmarks. Run them from the top of the checkout, as in `python -m benchmarks.metering`."""
