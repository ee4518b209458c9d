from jaxpoly._command import execute

if __name__ == "__main__":
    execute("jaxpoly.biasvar._main")
