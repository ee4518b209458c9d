from jaxpoly._command import execute
from jaxpoly.csvfit._main import main

if __name__ == "__main__":
    execute(main)
