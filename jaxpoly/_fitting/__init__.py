"""The public fitting functions, and `Fit`."""
