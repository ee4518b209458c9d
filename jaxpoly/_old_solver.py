"""The one least-squares solver: build polynomials that are orthogonal on the data.

With q₀, q₁, … orthogonal under the fit's own weights, the fit of every degree is a partial sum of
cₖ qₖ. Each qₖ₊₁ comes from t·qₖ, so the solver needs only elementwise arithmetic and sums, which
vectorise across a `vmap` and differentiate correctly.

A *vector* is a pytree of arrays that stands for one polynomial: its values at some points, its
coefficients, or both. They run along the first axis. A second axis, if there is one, holds separate
datasets side by side, because a CPU wants those innermost and `vmap` puts its own axis outermost.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.tree import map as each

from jaxpoly._precision import Array
from jaxpoly._runtime.reduce import sums

Vector = Any

# Unrolled steps run faster, but each has to be compiled. The most to unroll, by number of passes:
UNROLLED = (11, 6, 5)


class Space(NamedTuple):
    """A way to write polynomials down: the first one, and how to multiply one by t."""

    start: Vector
    times_t: Callable[[Vector], Vector]


class Step(NamedTuple):
    """The size of qₖ, and the recipe qₖ₊₁ = gain ((t − α) qₖ − β qₖ₋₁) − Σⱼ fixesⱼ qⱼ."""

    norm: Array  # ⟨qₖ, qₖ⟩
    alive: Array  # whether the data determine q₀ … qₖ
    gain: Array
    alpha: Array
    beta: Array
    fixes: list[Array]  # an entry for each block of the history; none with no passes


class Solution(NamedTuple):
    """`steps`, `amounts` and `basis` are lists when unrolled, and otherwise stacked over k."""

    steps: Any
    amounts: Any  # cₖ
    basis: Any  # qₖ
    residual: Vector
    ok: Array  # whether every qₖ exists and is orthogonal to the others


def at_points(t: Array, start: Array) -> Space:
    """Polynomials as their values at the points t."""
    return Space(start, lambda q: t * q)


def orthogonalise(
    space: Space,
    y: Vector,
    weight: Vector | None,
    size: int,
    passes: int,
    penalised: Array | bool = False,
) -> Solution:
    """Project y on `size` polynomials, orthogonal under ⟨a, b⟩ = Σ weight·a·b. t is in [−1, 1].

    With no `passes` this is Forsythe's three-term recurrence, which is quick but loses
    orthogonality on outlying or clustered points, and then reports that it is not `ok`. Each pass
    also removes every earlier polynomial (Arnoldi's method). One is enough for any points. A ridge
    needs two, since multiplying by t is then not symmetric.
    """
    values = jax.tree.leaves(y)[0]
    eps = jnp.finfo(values.dtype).eps
    unroll = size <= UNROLLED[passes]
    # A ridge keeps a polynomial alive through its coefficients, though its values have cancelled.
    least_norm = jnp.where(penalised, eps**4, eps**1.6)
    inner = functools.partial(_inner, weight)

    def advance(state: Any, k: Any) -> tuple[Any, Any]:
        q, previous, last, residual, history, norms = state
        pairs = [(q, q), (space.times_t(q), q), (residual, q)]
        if passes:
            # y is summed apart from the rest, which the series on one x can then share.
            (norm, moment), (overlap,), drift = inner(*pairs[:2]), inner(pairs[2]), None
            alive = last.alive & (norm > least_norm)
            norm = jnp.where(alive, norm, 1)  # an infinity would spoil other series' gradients
            gain = lax.stop_gradient(lax.sqrt(1 / norm))
            history, norms = _remember(history, k, q), _remember(norms, k, norm)
        else:
            norm, moment, overlap, drift = inner(*pairs, (space.start, q))
            alive = last.alive & (norm > eps**0.5 * last.norm)
            gain = jnp.full_like(norm, 2)  # keeps q near 1 on points that fill the interval
        amount = overlap / norm
        beta = norm / (last.gain * last.norm) if passes < 2 else jnp.zeros_like(norm)
        step = Step(norm, alive, gain, moment / norm, beta, [jnp.zeros_like(n) for n in norms])
        new = _recur(space, step, q, previous)
        for _ in range(passes):
            fixes = each(operator.truediv, inner(*[(block, new) for block in history]), norms)
            new = _subtract(new, fixes, history)
            step = step._replace(fixes=each(operator.add, step.fixes, fixes))
        state = new, q, step._replace(fixes=[]), _subtract(residual, [amount], [q]), history, norms
        return state, (step, amount, q, drift)

    one = jnp.ones(values.shape[1:], values.dtype)
    block = size if passes and not unroll else 0
    state = (
        space.start,
        each(jnp.zeros_like, space.start),
        Step(one, one > 0, one, one, one, []),
        y,
        _blank_history(space.start, block),
        _blank_history(one, block, fill=1),
    )
    state, (steps, amounts, basis, drifts) = _loop(advance, state, size, unroll)
    ok, residual = state[2].alive, state[3]
    if not passes:
        # Lost orthogonality shows against q₀. Symmetry can hide it in one polynomial, not in two.
        norms = [step.norm for step in steps] if unroll else steps.norm
        for k in range(1, size)[-2:]:
            ok &= drifts[k] ** 2 < (1024 * eps) ** 2 * norms[0] * norms[k]
    return Solution(steps, amounts, basis, residual, ok)


def expand(steps: Any, space: Space) -> Any:
    """Every qₖ in another space: a list if `steps` is one, and otherwise stacked over k."""
    unroll = isinstance(steps, list)
    size = len(steps) if unroll else len(steps.norm)

    def advance(state: Any, k: Any) -> tuple[Any, Any]:
        q, previous, history = state
        step = steps[k] if unroll else each(lambda field: field[k], steps)
        history = _remember(history, k, q) if step.fixes else history
        return (_subtract(_recur(space, step, q, previous), step.fixes, history), q, history), (q,)

    history = _blank_history(space.start, size if not unroll and steps.fixes else 0)
    state = space.start, each(jnp.zeros_like, space.start), history
    return _loop(advance, state, size, unroll)[1][0]


def combine(amounts: Any, basis: Any) -> Array:
    """Σₖ amountsₖ basisₖ, for a basis of arrays that is a list or is stacked."""
    if isinstance(basis, list):
        return functools.reduce(operator.add, [amounts[k] * q for k, q in enumerate(basis)])
    if amounts.ndim > 1:
        return sums(amounts[:, None] * basis, axis=0)[0]
    return jnp.tensordot(amounts, basis, 1, precision="highest")


def stacked(per_step: Any) -> Any:
    """Stack a list over k. Stacked steps have one block of fixes, with a column for each j."""
    if not isinstance(per_step, list):
        return per_step
    if isinstance(per_step[0], Step) and per_step[0].fixes:
        rows = [s.fixes + [0 * s.norm] * (len(per_step) - len(s.fixes)) for s in per_step]
        per_step = [s._replace(fixes=[jnp.stack(r)]) for s, r in zip(per_step, rows, strict=True)]
    return each(lambda *values: jnp.stack(values), *per_step)


def unstacked(steps: Step) -> Any:
    """Stacked steps as a list, if they are few enough to unroll."""
    if len(steps.norm) > UNROLLED[0]:
        return steps
    rows = [each(operator.itemgetter(k), steps) for k in range(len(steps.norm))]
    return [s._replace(fixes=[f for b in s.fixes for f in b[: k + 1]]) for k, s in enumerate(rows)]


def _inner(weight: Vector | None, *pairs: tuple[Vector, Vector]) -> list[Array]:
    """⟨a, b⟩ for each pair, in one sweep. If a is a stack of vectors, so is the result."""
    weighted = [(a, b if weight is None else each(operator.mul, weight, b)) for a, b in pairs]
    leaves = [zip(*map(jax.tree.leaves, pair), strict=True) for pair in weighted]
    parts = [_products(part) for part in zip(*leaves, strict=True)]
    return [functools.reduce(operator.add, terms) for terms in zip(*parts, strict=True)]


def _products(pairs: tuple[tuple[Array, Array], ...]) -> list[Array]:
    a, b = pairs[0]
    if (a.ndim, b.ndim) == (2, 1):
        return [jnp.matmul(a, b, precision="highest")]
    return sums(*[a * b for a, b in pairs], axis=-b.ndim)


def _recur(space: Space, step: Step, q: Vector, previous: Vector) -> Vector:
    def rule(tq: Array, q: Array, previous: Array) -> Array:
        return step.gain * (tq - step.alpha * q - step.beta * previous)

    return each(rule, space.times_t(q), q, previous)


def _subtract(vector: Vector, amounts: list[Array], blocks: list[Vector]) -> Vector:
    """Take multiples of blocks away. A block is one vector, or a stack with an amount for each."""
    for amount, block in zip(amounts, blocks, strict=True):
        is_stack = amount.ndim == jax.tree.leaves(vector)[0].ndim
        times = functools.partial(combine if is_stack else operator.mul, amount)
        vector = each(operator.sub, vector, each(times, block))
    return vector


def _blank_history(like: Vector, size: int, fill: int = 0) -> list[Vector]:
    """Rolled, a history is one block of a fixed size. Unrolled, it grows by a block each step."""
    return [each(lambda a: jnp.full((size, *a.shape), fill, a.dtype), like)] if size else []


def _remember(history: list[Vector], k: Any, q: Vector) -> list[Vector]:
    if isinstance(k, int):
        return [*history, q]
    return [each(lambda block, leaf: block.at[k].set(leaf), history[0], q)]


def _loop(advance: Callable, state: Any, size: int, unroll: bool) -> tuple[Any, Any]:
    if not unroll:
        return lax.scan(advance, state, jnp.arange(size))
    outputs = []
    for k in range(size):
        state, output = advance(state, k)
        outputs.append(output)
    return state, [list(column) for column in zip(*outputs, strict=True)]
