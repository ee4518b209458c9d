"""How work is run: arrays in and out, compiling, routes, threads, devices and processes."""
