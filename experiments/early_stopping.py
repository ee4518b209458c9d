"""Gradient descent on degree 9: the training error always falls, but the test error turns."""

from collections.abc import Iterator

from _script import save
from matplotlib.figure import Figure

import jaxpoly as jp

STEPS = [10**power for power in range(8)]


def figures() -> Iterator[tuple[str, Figure]]:
    models = {steps: jp.learners.descent(9, steps, lr=0.04) for steps in STEPS}
    result = jp.bias_variance(
        "sin(pi*x)", models=models, domain=(-1, 1), design="grid", points=15, noise=0.3
    )
    print(result)
    figure = jp.plot.train_test(result, yscale="linear")
    figure.axes[0].set_xlabel("steps of gradient descent")
    yield "early_stopping", figure


if __name__ == "__main__":
    save(figures(), __doc__)
