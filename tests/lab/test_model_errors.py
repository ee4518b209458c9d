"""What the general engine says when a learner or an experiment is at fault."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from sine import Fixed, mean, run
from sklearn.linear_model import LinearRegression

import jaxpoly as jp
from jaxpoly.learners import neighbours, polynomial


def fail(*arguments):
    raise KeyError("no such thing")


@pytest.mark.parametrize(
    "learner, message",
    [
        (lambda key, x, y, x_test: y, "one prediction for each test point"),
        (lambda key, x, y, x_test: x_test[:, None], "one prediction for each test point"),
        (lambda key, x, y, x_test: None, "array of predictions"),
        (lambda key, x, y, x_test: x_test * 1j, "real numbers"),
        (lambda key, x, y, x_test: np.interp(x_test, x, y), "cannot be traced"),
        (lambda x, y: y, "missing|takes 2"),
        (fail, "KeyError: 'no such thing'"),
        (Fixed(fail), "KeyError: 'no such thing'"),
        (Fixed(lambda x: np.zeros(3)), "one prediction for each test point"),
        (Fixed(lambda x: np.full(len(x), np.nan)), "NaN or an infinity on every dataset"),
        (LinearRegression, r"LinearRegression\(\)"),
        (neighbours(26), "no 26 neighbours"),
        (polynomial(25), "26 unknowns"),
        ("ridge", "must be a function"),
    ],
)
def test_a_faulty_learner_gets_one_error_that_names_it(learner, message):
    with pytest.raises(ValueError, match=f"model 'mine'.*({message})"):
        run(learner, trials=40)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: jp.bias_variance(noise=a),
        lambda a: jp.bias_variance(domain=(0, a)),
        lambda a: jp.bias_variance(lambda x: a * x),
        lambda a: run(polynomial(1, ridge=a)),
        lambda a: run(lambda key, x, y, x_test: a * x_test),
        lambda a: jp.sweep(ridge=[a, 1]),
        lambda a: jp.bootstrap(np.arange(9), a * jnp.arange(9.0)),
    ],
)
def test_a_call_that_cannot_be_traced_says_so(call):
    with pytest.raises(ValueError, match="cannot be traced"):
        jax.grad(call)(1.0)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"models": {"a": mean}, "degrees": [2]}, "not both"),
        ({"models": {"a": mean}, "ridge": 1}, "each model"),
        ({"models": [mean]}, "dict"),
        ({"models": {1: mean, "1": mean}}, "read the same"),
        ({"degrees": {"a": mean}}, "models="),
        ({"noise": "1 - x"}, "negative at x = 1"),
        ({"noise": "1/x"}, "noise is not finite"),
        ({"design": stats.multivariate_normal([0, 0])}, "of one number"),
        ({"design": stats.norm(0, -1)}, "valid parameters"),
        ({"design": [1, 2, 3, 4, 5], "points": [5, 6]}, "cannot be swept"),
        ({"points": []}, "at least one"),
        ({"points": range(5, 10**9)}, "limited to 200"),
        ({"models": dict.fromkeys("abc", mean), "test_x": np.zeros(10**6)}, "limited"),
    ],
)
def test_a_bad_experiment_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        jp.sweep(**options)
