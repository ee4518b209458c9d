"""An experiment on a noisy sine, and two simple models to run in it."""

import jax.numpy as jnp

import jaxpoly as jp

SINE = {"target": "sin(2*pi*x)", "domain": (0, 1), "points": 25, "noise": 0.3}


def mean(key, x, y, x_test):
    return jnp.full_like(x_test, y.mean())


def run(learner, **options):
    return jp.bias_variance(**SINE | options, models={"mine": learner})


class Fixed:
    """An estimator that owes nothing to scikit-learn."""

    def __init__(self, predict):
        self.predict = predict

    def fit(self, x, y):
        pass
