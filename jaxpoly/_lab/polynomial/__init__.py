"""The engine for degrees: `fixed` is exact for a fixed design, and `monte_carlo` samples."""
