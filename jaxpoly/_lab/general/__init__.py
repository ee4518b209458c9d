"""The engine for any model: draw datasets, run each learner on them, and add up the moments."""
