"""Experiments that make no sense."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxpoly as jp


@pytest.mark.parametrize(
    "options, message",
    [
        ({"target": "log(x)"}, "not finite at x = 0"),
        ({"target": "tan(x)"}, "not finite near x = (1.57|4.71)"),
        ({"target": "1/sqrt(abs(x-e))"}, "not finite near x = 2.718"),
        ({"target": lambda x: np.sin(x) + "1"}, "target failed"),
        ({"target": lambda x: jnp.ones(2)}, "one real number"),
        ({"target": jp.fit([0, 1], [0, 1], 1)}, "pass noise"),
        ({"test_x": [-1]}, "not finite at x = -1"),
        ({"test_x": [1e30]}, "too far outside"),
        ({"test_x": []}, "at least one"),
        ({"domain": (5, 0)}, "low to high"),
        ({"domain": (0, np.inf)}, "finite"),
        ({"domain": (1e6, 1e6 + 1), "dtype": "float32"}, "too narrow"),
        ({"trials": 0}, "trials must be 1 or more"),
        ({"trials": 1e12}, "limited"),
        ({"points": 10**6}, "limited"),
        ({"noise": np.nan}, "noise"),
        ({"ridge": -1}, "ridge"),
        ({"degrees": [5]}, "6 unknowns"),
        ({"degrees": []}, "degrees"),
        ({"design": [1, 1, 2, 2, 3]}, "3 usable"),
        ({"design": "even"}, "design"),
        ({"sampler": "sobol"}, "sampler"),
        ({"dtype": "int32"}, "dtype"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        jp.bias_variance(**options)
