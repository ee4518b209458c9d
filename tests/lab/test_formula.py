import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxpoly._lab.formula import FUNCTIONS, parse
from jaxpoly._runtime.compiling import numpy_rules

X = np.array([0.25, 0.5])


MEANINGS = [
    ("2*x^2 + 1", 2 * X**2 + 1),
    ("-x**2", -(X**2)),
    ("2^3^x", 2**3**X),
    ("(x - 1)^3", (X - 1) ** 3),
    (" e^-x * sin(pi*x)", np.exp(-X) * np.sin(np.pi * X)),
    ("max(x, 0.3) % 0.4 + ln(1/2)", np.array([0.3, 0.1]) - np.log(2)),
    ("x² − π", X**2 - np.pi),
    ("x²³ + x⁴", X**23 + X**4),
    ("2*x⁻¹⁰ - 2^x²", 2 * X**-10.0 - 2 ** (X**2)),
    ("7", [7, 7]),
]


def in_jax(formulas):
    """All in one program, traced as the laboratory traces them."""
    with numpy_rules():
        return jax.jit(lambda x: [formula(jnp, x) for formula in formulas])(X)


def test_a_formula_means_what_it_does_on_paper():
    formulas = [parse(text) for text, _ in MEANINGS]
    for formula, traced, (_, expected) in zip(formulas, in_jax(formulas), MEANINGS, strict=True):
        assert_allclose(formula(np, X), expected, rtol=1e-12, err_msg=formula.text)
        assert_allclose(traced, expected, rtol=1e-6, err_msg=formula.text)


def test_every_function_is_the_same_in_numpy_and_jax():
    formulas = [parse(f"{name}({', '.join(['x'] * n)})") for name, (_, n) in FUNCTIONS.items()]
    for formula, traced in zip(formulas, in_jax(formulas), strict=True):
        assert_allclose(traced, formula(np, X), rtol=1e-5, err_msg=formula.text)


def test_a_huge_power_overflows_at_once():
    assert np.isinf(parse("9^9^9^9")(np, X)).all()


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "cannot read"),
        ("2x", "cannot read"),
        ("sin(x", "cannot read"),
        ("x # + 1", "cannot read"),
        ("x²3", "cannot read"),
        ("x²^3", "two ways"),
        ("x² ³", "two ways"),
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
