from jaxpoly._text.equation import describe, equation  # noqa: F401
