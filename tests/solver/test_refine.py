import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import exact_fit

import jaxpoly as jp

pytestmark = pytest.mark.real_compiler


@pytest.mark.parametrize("degree", [1, 3, 5, 8, 12])
def test_refinement_makes_no_fit_worse(degree):
    rng = np.random.default_rng(1)
    for offset in [0, 3, 10, 30, 100, 300, 2000, 1e4, 1e6, 1.7e9] * 4:
        x, y = offset + 10 * rng.random(25), rng.normal(size=25)
        coefs = np.array([jp.solve(x, y, degree), jp.fit(x, y, degree).coef])
        before, after = np.abs(coefs / exact_fit(x, y, degree)[0] - 1).max(1)
        assert after <= max(before, 1e-15)


def test_refinement_survives_jit_with_constant_data(x64):
    x = np.arange(21.0)
    y = np.vander(x, 6).sum(1) + 1e7 * (-1) ** x
    assert_allclose(jax.jit(lambda x: jp.fit(x, y, 5).coef)(x), exact_fit(x, y, 5)[0], rtol=1e-14)
