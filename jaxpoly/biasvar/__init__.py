"""`python -m jaxpoly.biasvar`: the bias-variance laboratory."""
