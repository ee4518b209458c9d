import os

from jaxpoly._command import execute
lazy from jaxpoly.csvfit._main import main

if __name__ == "__main__":
    # Arrow's own allocator clears large blocks ahead of need, which doubles the time of one read.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    execute(main)
