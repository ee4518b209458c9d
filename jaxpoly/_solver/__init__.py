"""The mathematics of a fit, written for one series in what NumPy and `jax.numpy` share.

Shapes are given for one series. The batch runner may add one more axis at the end of every array,
so sums run along leading axes and broadcasting does the rest.

Start with `least_squares`, which calls `points`, `design`, `newton` and `qr`.
"""
