"""The mean line and the mean quartic of the main job, over some of the single fits."""

from collections.abc import Iterator

import numpy as np
from _script import save
from matplotlib.figure import Figure

import jaxpoly as jp


def figures() -> Iterator[tuple[str, Figure]]:
    result = jp.bias_variance()
    for row, degree in enumerate(result.degrees):
        miss = result.mean_curve[row] - result.truth
        worst = np.abs(miss).argmax()
        print(
            f"Degree {degree}: the mean fit is furthest off at x = {result.x[worst]:g}, "
            f"by {miss[worst]:+.2f}; bias² is {result.bias2[row]:.4f}."
        )
    print("Most quartics hug the truth. A few, fitted to clustered points, drag the mean away.")
    yield "model_mean", jp.plot.fits(result)


if __name__ == "__main__":
    save(figures(), __doc__)
