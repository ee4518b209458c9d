"""The Monte Carlo behind `bias_variance`."""
