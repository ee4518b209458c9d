"""The Newton basis on Leja-ordered nodes, in which every fit is found and kept.

Its values at the data are the L of a pivoted LU factorisation of the Vandermonde matrix. So they
are at most 1, and well conditioned on clustered, isolated or log-spaced x. Each is a product of
differences of x, so x need not be mapped to [−1, 1].

L. Reichel (1990), Newton interpolation at Leja points, BIT 30.
G. Peters and J. H. Wilkinson (1970), The least squares problem and pseudo-inverses, Comput. J. 13.
"""

from typing import NamedTuple

from jaxpoly._runtime.loops import Arrays, Stack, scan, stack
from jaxpoly._runtime.ops import largest, namespace, peak, roll, shared, stop_gradient, take, where
from jaxpoly._solver.arithmetic import identity
from jaxpoly._types import Array, abs


class NewtonBasis(NamedTuple):
    """The polynomials ω₀ = 1 and ωₖ₊₁(u) = ωₖ(u) · (u − nodes[k]) · gains[k]."""

    nodes: Array  # (degree + 1,)
    gains: Array  # (degree + 1,): scale factors. The last node and the last gain are not used.

    def values(self, u: Array, factor: Array) -> Stack:
        """factor · ωₖ(u), as `(degree + 1, points)`."""

        def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
            return ((u - self.nodes[k]) * state[0] * self.gains[k],), state

        _, (values,) = scan(step, (factor,), len(self.nodes))
        return values

    def evaluate(self, coef: Array, u: Array) -> Array:
        """Σₖ coef[k] · ωₖ(u), by Horner's rule. Each `coef[k]` broadcasts against u."""
        value = coef[-1] + 0 * u
        for k in reversed(range(len(coef) - 1)):
            value *= (u - self.nodes[k]) * self.gains[k]  # in place for NumPy, and anew for JAX
            value += coef[k]
        return value

    def shifted(self, by: Array) -> NewtonBasis:
        """The same polynomials, as functions of u − `by`."""
        return NewtonBasis(self.nodes - by, self.gains)


class Leja(NamedTuple):
    """A Newton basis that suits some points. Each array has a row for each ωₖ."""

    basis: NewtonBasis
    values: Stack  # (degree + 1, points): precision · ωₖ(u)
    in_powers: Array  # (degree + 1, degree + 1): the coefficients of ωₖ in powers of x
    pivots: Stack  # (degree + 1,): the index of the point at which `values` is largest
    nonzero: Array  # (degree + 1,): false if ωₖ is 0 at every point, and has no penalty


def leja_basis(
    u: Array,
    precision: Array,
    degree: int,
    origin: Array,
    ridge: Array | None = None,
    lowest: int = 0,
) -> Leja:
    """Build a Newton basis whose next node is the point where the last polynomial is largest.

    Args:
        u: `(points,)`, which is x − origin.
        precision: `(points,)`, the factor on each point's residual.
        ridge: `(1,)`. It pulls the polynomial and its derivatives towards 0 at x = 0, as data there
            would. So where it outweighs the real data, the node is x = 0.
        lowest: the lowest power of x to be fitted. That many nodes come first at x = 0.
    """
    xp = namespace(u)

    def step(state: Arrays, k: int) -> tuple[Arrays, Arrays]:
        """Scale ωₖ so that its largest value is 1, and pass on (u − node) · ωₖ, yet unscaled.

        The state is the unscaled ωₖ, at the points and in powers of x, and the last scale factor.
        A column of zeros has no scale of its own, so it takes that one.
        """
        values, in_powers, last_gain = state
        pivot, height = peak(abs(values))
        node = stop_gradient(take(u, pivot))  # the fit is the same in any basis
        if lowest:
            node = xp.where(k < lowest, -origin, node)
        if ridge is not None:
            penalty = largest(ridge**0.5 * abs(in_powers))
            node = where(penalty > height, -origin, node)
            height = xp.maximum(height, penalty * (k > 0))  # ω₀ stays 1
        gain = 1 / where(height > 0, height, 1 / last_gain)
        values, in_powers = gain * values, gain * in_powers
        outputs = node, gain, values, in_powers, pivot, height > 0
        in_powers = roll(in_powers, 1) - (origin + node) * in_powers  # the roll multiplies by x
        return ((u - node) * values, in_powers, gain), outputs

    constant = shared(identity(degree + 1)[0], origin)  # ω₀ in powers of x
    _, outputs = scan(step, (precision, constant, constant[0]), degree + 1)
    nodes, gains, values, in_powers, pivots, nonzero = outputs
    # Step k scaled ωₖ, and the basis keeps that factor with the step from ωₖ₋₁.
    basis = NewtonBasis(stack(nodes), roll(stack(gains), -1))
    return Leja(basis, values, stack(in_powers), pivots, stack(nonzero))
