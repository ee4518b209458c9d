import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxpoly._lab.formula import FUNCTIONS, parse

X = np.array([0.25, 0.5])


@pytest.mark.parametrize("xp", [np, jnp])
@pytest.mark.parametrize(
    "text, expected",
    [
        ("2*x^2 + 1", 2 * X**2 + 1),
        ("-x**2", -(X**2)),
        ("2^3^x", 2**3**X),
        ("(x - 1)^3", (X - 1) ** 3),
        (" e^-x * sin(pi*x)", np.exp(-X) * np.sin(np.pi * X)),
        ("max(x, 0.3) % 0.4 + ln(1/2)", np.array([0.3, 0.1]) - np.log(2)),
        ("x² − π", X**2 - np.pi),
        ("7", [7, 7]),
    ],
)
def test_a_formula_means_what_it_does_on_paper(xp, text, expected):
    assert_allclose(parse(text)(xp, xp.asarray(X)), expected, rtol=1e-6)


def test_every_function_is_the_same_in_numpy_and_jax():
    for name, (_, count) in FUNCTIONS.items():
        formula = parse(f"{name}({', '.join(['x'] * count)})")
        assert_allclose(formula(jnp, jnp.asarray(X)), formula(np, X), rtol=1e-5)


def test_a_huge_power_overflows_at_once():
    assert np.isinf(parse("9^9^9^9")(np, X)).all()


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "cannot read"),
        ("2x", "cannot read"),
        ("sin(x", "cannot read"),
        ("x # + 1", "cannot read"),
        ("y + 1", "unknown name 'y'"),
        ("sin", "unknown name"),
        ("open(x)", "unknown function 'open'"),
        ("sin(x, x)", "takes 1"),
        ("x.real", "not allowed"),
        ("np.sin(x)", "not allowed"),
        ("'a' * 9", "not allowed"),
        ("[x for x in x]", "not allowed"),
        ("x if x else 1", "not allowed"),
        ("1j", "not allowed"),
        ("1e999", "too large"),
        ("-" * 500 + "x", "nested"),
        ("(" * 300 + "x" + ")" * 300, "nested"),
        ("x+" * 600 + "x", "limited"),
    ],
)
def test_anything_else_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)
