"""Numbers, equations and tables, written for people."""
