from jaxpoly._fitting.selection import CrossValidation  # noqa: F401
