"""The mathematics of a fit, and nothing about how it is run.

Every function takes `xp`, which is NumPy or JAX plus a few operations that
`_runtime/numpy_ops.py` defines. Points run along the first axis. A last axis, if there is one,
holds separate series side by side ("lanes"), and broadcasting takes care of it.

Read `orthogonal`, then `points` and `factor`.
"""
