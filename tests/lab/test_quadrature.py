import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxpoly as jp
from jaxpoly._lab.quadrature import survey

PLACES = st.floats(0.01, 4.99)


def mean_square(target, domain):
    """With no intercept, degree 0 predicts 0."""
    return jp.bias_variance(target, 0, domain=domain, design="grid", intercept=False).bias2[0]


@pytest.mark.parametrize(
    "target, domain, integral",
    [
        ("1/x", (1e-6, 1), 1e6 - 1),
        ("log(x)", (1e-300, 1), 2),
        ("x^0.1", (0, 1), 1 / 1.2),
        ("cbrt(x-0.3)", (0, 1), 0.6 * (0.3 ** (5 / 3) + 0.7 ** (5 / 3))),
        ("floor(x)", (0, 4.9), 14 + 16 * 0.9),
        ("exp(-1e7*(x-e)^2)", (0, 5), math.sqrt(math.pi / 2e7)),
        ("1/(1e-12+(x-e)^2)", (0, 5), math.pi / 2e-18),
        ("sin(1000*pi*x)", (0, 5), 2.5),
        ("x^3-6030*x^2+12120300*x-8120601000", (2000, 2020), 2e7 / 7),
    ],
)
def test_a_steep_or_rough_target_is_integrated_right(target, domain, integral):
    assert_allclose(mean_square(target, domain) * np.ptp(domain), integral, rtol=1e-8)


@given(PLACES)
def test_a_jump_is_found_wherever_it_is(place):
    seen = survey(lambda x: 1.0 * (x < place), 0, 5, "target")
    assert_allclose(seen.rule.weights @ seen.y, place / 5, atol=1e-12)


@pytest.mark.parametrize("beside", [np.zeros_like, np.floor, lambda x: x**10, np.cosh])
@pytest.mark.parametrize("singular", [np.reciprocal, np.log, lambda gap: gap**-0.1])
@given(PLACES)
def test_a_singularity_is_found_wherever_it_is(beside, singular, place):
    with pytest.raises(ValueError, match="not finite"):
        survey(lambda x: beside(x) + 0.01 * singular(abs(x - place)), 0, 5, "target")


@pytest.mark.parametrize(
    "target, domain, message",
    [
        ("exp(5*x)+tan(x/2)", (0, 5), "not finite near x = 3.14159"),
        ("x^10+0.01/(x-pi/3)", (0, 5), "not finite near x = 1.047"),
        ("1e6*abs(x-1)+1e-3/(x-e)", (0, 5), "not finite near x = 2.718"),
        ("max(0, 1/(x-e))", (0, 5), "not finite near x = 2.718"),
        ("1/x", (-1, 2), "not finite near x = 0$"),
        ("tan(x)", (0, math.pi / 2), "does not settle"),
        ("sin(1e7*x)", (0, 5), "does not settle"),
    ],
)
def test_a_pole_or_an_integral_that_has_not_settled_is_refused(target, domain, message):
    for design in "grid", "random":
        with pytest.raises(ValueError, match=message):
            jp.bias_variance(target, 1, domain=domain, design=design)
