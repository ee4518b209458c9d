from jaxpoly._fitting.solve import solve  # noqa: F401
