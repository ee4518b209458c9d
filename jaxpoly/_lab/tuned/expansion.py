"""Expand each dataset's y in polynomials that are orthogonal on its x.

The fit of every degree is then a partial sum. x and y are `(points, datasets)`.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax.lax import optimization_barrier

from jaxpoly._runtime.loops import LONGEST_UNROLLED, Arrays, Stack, for_each, scan, stack, unrolling
from jaxpoly._runtime.ops import join
from jaxpoly._runtime.reduce import sums
from jaxpoly._solver.least_squares import least_squares
from jaxpoly._solver.newton import basis_values
from jaxpoly._solver.orthonormal import inverse_lengths, orthogonalise
from jaxpoly._solver.points import Series, prepare
from jaxpoly._types import Array


class Expansion(NamedTuple):
    """The fit is Σₖ z[k] · qₖ. Every field but the residual has an entry for each k."""

    residual: Array
    z: Stack
    inverse_norms: Stack  # 1 / ⟨qₖ, qₖ⟩
    explained: Stack  # z[k]² · ⟨qₖ, qₖ⟩, which qₖ takes off the loss
    coordinates: Stack  # qₖ at the test nodes, times the roots of their weights
    # Forsythe's recurrence gives none of the rest.
    determined: Stack = None
    values: Stack = None  # qₖ at the points
    in_powers: Stack = None


def by_recurrence(
    t: Array, first: Array, y: Array, nodes: Array, first_at_nodes: Array, size: int
) -> Expansion:
    """Forsythe's qₖ₊₁ = (t − αₖ) qₖ − βₖ qₖ₋₁, where q₀ is `first` and t is x mapped to [−2, 2].

    It is faster than the solver, but allows no ridge, and loses accuracy on clustered points.
    G. E. Forsythe (1957), Generation and use of orthogonal polynomials for data-fitting with a
    digital computer, J. SIAM 5(2).
    """

    def step(state: Arrays, _: int) -> tuple[Arrays, Arrays]:
        q, previous, at_nodes, previous_at_nodes, residual, previous_inverse = state
        squared_norm, moment, overlap = sums(q * q, q * (t * q), q * residual, axis=0)
        inverse = 1 / squared_norm
        alpha, beta, z = moment * inverse, squared_norm * previous_inverse, overlap * inverse
        following = optimization_barrier((t - alpha) * q - beta * previous)
        following_at_nodes = (nodes - alpha) * at_nodes - beta * previous_at_nodes
        state = following, q, following_at_nodes, at_nodes, residual - z * q, inverse
        return state, (z, inverse, z * overlap, at_nodes)

    zero = jnp.zeros((), y.dtype)
    state: Arrays = first, zero, first_at_nodes, zero, y, zero
    if size > LONGEST_UNROLLED:
        (*_, residual, _), stacked = scan(step, state, size)
        return Expansion(residual, *stacked)
    terms = []
    for k in range(size):  # with no more barriers than the one above, which is a quarter faster
        state, term = step(state, k)
        terms.append(term)
    *_, residual, _ = state
    return Expansion(residual, *zip(*terms, strict=True))


def by_solver(
    powers: tuple[int, ...], series: Series, origin: Array, nodes: Array, root_weights: Array
) -> Expansion:
    """The package's solver. The test nodes are at x = origin + `nodes`."""
    with unrolling():
        design, factors, determined, _ = least_squares(powers, prepare(series))
        basis = design.basis._replace(nodes=design.basis.nodes - origin)
        at_nodes = stack(basis_values(basis, nodes, root_weights)[powers[0] :])
        coordinates = orthogonalise(factors.r, at_nodes)
    z, points = factors.z, len(series.x)
    split: Callable[[Array], Stack] = tuple if isinstance(factors.q, tuple) else jnp.asarray
    return Expansion(
        residual=factors.residual[:points],
        z=split(join([z[:1] + design.offset, z[1:]])),
        inverse_norms=split(inverse_lengths(factors) ** 2),
        explained=split(z * z * factors.squared_norms),
        coordinates=split(coordinates),
        determined=split(jnp.cumsum(~determined, 0) == 0),
        values=for_each(lambda q: q[:points], factors.q),
        in_powers=for_each(lambda q: q[points:], factors.q),
    )
