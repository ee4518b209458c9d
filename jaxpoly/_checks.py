from jaxpoly._runtime.checks import MAX_DEGREE, amount, check_size, whole_number  # noqa: F401
