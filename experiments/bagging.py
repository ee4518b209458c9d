"""Bagging adds a little to a tree's bias, and cuts its variance. Needs scikit-learn."""

from collections.abc import Iterator

from _script import save
from matplotlib.figure import Figure
from sklearn.ensemble import BaggingRegressor
from sklearn.tree import DecisionTreeRegressor

import jaxpoly as jp

TARGET = "exp(-x^2) + 1.5*exp(-(x-2)^2)"
TRIALS = 500


def figures() -> Iterator[tuple[str, Figure]]:
    models = {"a tree": DecisionTreeRegressor(), "ten bagged trees": BaggingRegressor()}
    result = jp.bias_variance(
        TARGET, models=models, domain=(-5, 5), points=50, noise=0.1, trials=TRIALS
    )
    print(result)
    figure, panels = jp.plot.canvas(2, 2, "A tree against bagging")
    jp.plot.fits(result, ax=panels[:2])
    for row, axes in enumerate(panels[2:]):
        jp.plot.stacked_errors(axes, result, row)
    jp.plot.share_scale(panels[2:])
    yield "bagging", figure


if __name__ == "__main__":
    save(figures(), __doc__)
