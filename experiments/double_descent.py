"""The least-norm fit is worst with as many features as points, and improves again beyond."""

from collections.abc import Iterator

from _script import save
from matplotlib.figure import Figure

import jaxpoly as jp

FEATURES = [2, 5, 10, 15, 20, 30, 60, 200]


def least_norm(count: int) -> jp.learners.Learner:
    """On Legendre's polynomials 1 to `count`, with no constant."""
    features = jp.learners.legendre(count)
    return jp.learners.linear(lambda x: features(x)[:, 1:])


def figures() -> Iterator[tuple[str, Figure]]:
    models = {count: least_norm(count) for count in FEATURES}
    result = jp.bias_variance("2*x + cos(25*x)", models=models, domain=(-1, 1), points=15)
    print(result)
    print(f"The median error peaks at {result.labels[result.median_mse.argmax()]} features.")
    figure = jp.plot.train_test(result)
    figure.axes[0].set_xlabel("features")
    yield "double_descent", figure


if __name__ == "__main__":
    save(figures(), __doc__)
