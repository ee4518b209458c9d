import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxpoly._lab.target import as_target, values
from jaxpoly._lab.traced import Traced

POINT = jax.ShapeDtypeStruct((), float)
KNOTS = np.linspace(0, 5, 2000)


def table(k):
    """Tables differ in one entry, which no printed form shows."""
    return np.where(np.arange(len(KNOTS)) == 1000, k, KNOTS)


def lookup(k, convert=np.asarray):
    y = convert(table(k))
    return lambda x: jnp.interp(x, KNOTS, y)


def in_scan(inner):
    return lambda x: jax.lax.scan(lambda total, _: (total + inner(x), None), x, length=2)[0]


def with_custom_jvp(inner):
    function = jax.custom_jvp(inner)
    function.defjvp(lambda x, dx: (inner(*x), *dx))
    return function


def with_custom_vjp(inner):
    function = jax.custom_vjp(inner)
    function.defvjp(lambda x: (inner(x), None), lambda _, dy: (dy,))
    return function


def random_function(k):
    key = jax.random.key(k)
    return lambda x: x + jax.random.normal(key)


MAKERS = {
    "literal": lambda k: lambda x: x * (1 + k * 2.0**-52),
    "sign of zero": lambda k: lambda x: jnp.copysign(x, (0.0, -0.0)[k - 1]),
    "power": lambda k: lambda x: x ** (k + 1),
    "order": lambda k: lambda x: jnp.subtract(*(x, jnp.sin(x))[:: 3 - 2 * k]),
    "table": lookup,
    "device table": lambda k: lookup(k, jax.device_put),
    "key": random_function,
    "jit": lambda k: jax.jit(lookup(k)),
    "cond": lambda k: lambda x: jax.lax.cond(x > 0, jax.jit(lookup(k)), jax.nn.relu, x),
    "deep": lambda k: jax.jit(in_scan(with_custom_jvp(jax.jit(lookup(k))))),
    "custom_vjp": lambda k: with_custom_vjp(jax.checkpoint(lookup(k))),
    "solve": lambda k: lambda x: jnp.linalg.solve(k * np.eye(2), jnp.stack([x, x]))[0],
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_functions_are_equal_only_if_they_compute_the_same(make):
    one, again, other = (Traced(make(k), POINT) for k in (1, 1, 2))
    assert one == again and hash(one) == hash(again) and one != other


def test_callbacks_that_look_alike_get_their_own_answers():
    def times(k):
        def callback(x):
            return np.float32(k * x)

        result = jax.ShapeDtypeStruct((), "float32")
        return lambda x: jax.pure_callback(
            callback, result, x.astype("float32"), vmap_method="expand_dims"
        )

    assert [values(as_target(times(k)), np.ones(1))[0] for k in (2, 3)] == [2, 3]


def test_an_array_that_is_changed_in_place_is_followed():
    y, x = KNOTS.copy(), np.array([1.0, 2.5])

    def target(x):
        return jnp.interp(x, KNOTS, y)

    assert_allclose(values(as_target(target), x), x)
    y *= 3
    assert_allclose(values(as_target(target), x), 3 * x)
    y = KNOTS.copy()  # as the first program's array was, before it was changed
    assert_allclose(values(as_target(target), x), x)


def test_a_target_that_depends_on_a_traced_argument_is_refused():
    with pytest.raises(ValueError, match="cannot be traced"):
        jax.grad(lambda k: values(as_target(lambda x: k * x), np.ones(1))[0])(1.0)
