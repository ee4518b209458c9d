from jaxpoly._fitting.fit import fit  # noqa: F401
