from jaxpoly._fitting.fitted import Fit  # noqa: F401
