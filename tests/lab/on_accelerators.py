"""Run by `test_devices.py`, with several CPU devices that stand in for accelerators."""

import jax
import numpy as np
from numpy.testing import assert_allclose

import jaxpoly as jp
from jaxpoly._runtime import compiling, devices


def main():
    x = np.linspace(0, 1, 777)
    runs = [
        lambda: jp.bias_variance(trials=10_003),
        lambda: jp.bias_variance(degrees=2, points=7, noise=0.1, trials=700),
        lambda: jp.bootstrap(x, np.sin(x), models={"3": jp.learners.neighbours(3)}, trials=300),
    ]
    expected = [run() for run in runs]

    devices.platform = lambda: "gpu"
    sent, call = [], compiling.Program.__call__

    def spy(program, *args):
        sent.extend(leaf for leaf in jax.tree.leaves(args) if isinstance(leaf, np.ndarray))
        return call(program, *args)

    compiling.Program.__call__ = spy
    for run, wanted in zip(runs, expected, strict=True):
        found = run()
        for name in "bias2", "variance", "variance_se", "median_mse", "train_mse":
            assert_allclose(getattr(found, name), getattr(wanted, name), rtol=1e-9)
    assert not any(np.array_equal(array, x) for array in sent)


if __name__ == "__main__":
    main()
