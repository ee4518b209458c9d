from jaxpoly._textbook.descent import MAX_STEPS, descend  # noqa: F401
