from jaxpoly._textbook.model import features, predict  # noqa: F401
