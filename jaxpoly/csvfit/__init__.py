"""`python -m jaxpoly.csvfit`: from a table in a file to a fitted polynomial."""
