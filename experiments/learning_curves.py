"""With more points, training and test error meet: at the noise, plus the model's bias²."""

from collections.abc import Iterator

from _script import save
from matplotlib.figure import Figure

import jaxpoly as jp

POINTS = [12, 16, 25, 50, 200]


def figures() -> Iterator[tuple[str, Figure]]:
    results = jp.sweep("sin(2*pi*x)", [1, 3], domain=(0, 1), noise=0.3, points=POINTS)
    print(results)
    yield "learning_curves", jp.plot.train_test(results, xscale="log", yscale="linear")


if __name__ == "__main__":
    save(figures(), __doc__)
