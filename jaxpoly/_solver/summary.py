"""All that a `Fit` keeps of one series."""

from typing import NamedTuple

import numpy as np

from jaxpoly._solver import newton
from jaxpoly._solver.arnoldi import POWERS, VALUES
from jaxpoly._solver.factor import Factored, Model, along, factor, in_powers, reach, representable
from jaxpoly._solver.huber import huber
from jaxpoly._solver.orthogonal import SPAN
from jaxpoly._solver.points import Points, extent, height_of, measured_from, weights_of, zeroed
from jaxpoly._solver.refine import HARMLESS_CANCELLATION, refinement
from jaxpoly._solver.sigmas import Sigmas, sampled
from jaxpoly._types import Array, Namespace, Number

FLOAT32_BITS = 24


class Curve(NamedTuple):
    """The fit as Σ amounts·rows.

    The rows are orthonormal on the data, so the amounts are independent, and each has the standard
    deviation of a y of weight 1. Any uncertainty is therefore a root sum of squares over the rows.
    """

    origin: Array  # u = x − origin. It has few digits, so that it survives a cast to float32.
    form: newton.Newton  # the rows, in u
    powers: Array  # the rows again, in powers of x: (degree + 1, rows)
    amounts: Array

    def reweighted(self, ratio: Number) -> "Curve":
        """For weights that are `ratio`² times as large."""
        form = self.form._replace(coef=self.form.coef / ratio)
        return Curve(self.origin, form, self.powers / ratio, self.amounts * ratio)


class Summary(NamedTuple):
    """Roots of sums of squares are in the units of a y of weight 1, and are always finite."""

    ok: Array
    coef: Array
    curve: Curve
    domain: Array
    dof: Array
    unit: Array  # the sigma of a point of weight 1
    misfit: Array  # √Σ weight·residual²
    scatter: Array  # the misfit that uncertainties come from: a robust fit has its own
    variation: Array  # the misfit of a constant, or of 0 if the model has no constant
    sigmas: Sigmas | None


def summarise(
    robust: bool, refine: bool, xp: Namespace, model: Model, passes: int, points: Points
) -> Summary:
    """What `fit` returns."""
    series, also_at, scatter = points.series, None, None
    if series.ridge is not None or model.skipped:  # there may be too few x to serve as nodes
        also_at = _spare_nodes(xp, model, points)
    typical = xp.constant(xp.median(series.y, points.present)) if robust else None
    solved = factor(xp, model, passes, points, typical=typical, also_at=also_at)
    if typical is not None:
        solved, scatter = huber(xp, model, points, solved, typical, patient=passes > 1)

    curve, frame = _curve(xp, model, points, solved, also_at), solved.frame
    misfit, variation = misfits(xp, model, points, solved.y, solved.solution.residual)
    coef = in_powers(xp, solved)
    if refine:
        # Each amount is off by a rounding of itself, and by one of a typical y.
        terms = xp.combine(
            xp.abs(curve.amounts) + variation / len(series.y) ** 0.5,
            xp.abs(curve.powers).swapaxes(0, 1),
        )
        if not xp.surely(terms <= HARMLESS_CANCELLATION * xp.abs(coef)):
            coef = coef + refinement(xp, coef, points, solved)

    dof = points.used - model.unknowns
    if solved.penalty is not None:  # n − trace(hat matrix): the ridge's share of each row is free
        dof = xp.like(dof, misfit) + xp.total(solved.penalty * (curve.powers**2).sum(1))
    ends = (frame.least, frame.greatest) if series.x_low is None else extent(xp, points)
    return Summary(
        solved.ok,
        representable(xp, model, solved, coef),
        curve,
        xp.stack(ends),
        xp.in_lanes_of(xp.where(dof > 0, dof, 0), curve.origin),
        points.unit + 0 * curve.origin,
        misfit,
        misfit if scatter is None else scatter,
        variation,
        None if series.sigma is None else sampled(xp, points, curve.origin),
    )


def misfits(
    xp: Namespace, model: Model, points: Points, y: Array, residual: Array
) -> tuple[Array, Array]:
    """The `misfit` and the `variation`, with no overflow, and with a gradient at a perfect fit."""
    weight, height = points.weight, height_of(xp, y, points.weight)
    y, residual = y * (1 / height), residual * (1 / height)
    if model.has_constant:
        mass = points.used if weight is None else xp.total(weight)
        total = xp.total(y) if weight is None else xp.dots(None, weight, y)[0]
        y = zeroed(xp, points.present, y - total / xp.where(mass > 0, mass, 1))
        if points.series.ridge is not None:  # y was not lowered, so a constant leaves rounding
            least, greatest = xp.extremes(y, points.present)
            y = xp.where(least < greatest, y, 0.0)
    (left,), (whole,) = xp.dots(weight, residual, residual), xp.dots(weight, y, y)
    return height * xp.safe_sqrt(left), height * xp.safe_sqrt(whole)


def _spare_nodes(xp: Namespace, model: Model, points: Points) -> Array:
    """Values of t that are spread over the data."""
    y, (least, greatest) = points.series.y, xp.extremes(points.series.x, points.present)
    t = along(xp.like(SPAN * newton.spread_out(model.size), y), y[0])
    straddles = (least < 0) & (greatest > 0)
    share_below_zero = xp.where(straddles, least / xp.where(straddles, least - greatest, 1.0), 0.0)
    return xp.where(greatest <= 0, -t, t - SPAN * xp.constant(share_below_zero))


def _curve(
    xp: Namespace, model: Model, points: Points, solved: Factored, also_at: Array | None
) -> Curve:
    frame, solution, series = solved.frame, solved.solution, points.series
    origin = xp.leading_bits(frame.centre, FLOAT32_BITS)
    u = measured_from(xp, origin, series.x, series.x_low)
    inverse_norms, rows = xp.stack(solution.inverse_norms), solution.basis[VALUES]
    scales = xp.safe_sqrt(inverse_norms)

    trust = weights_of(xp, points)
    trust = trust if points.weight is None else xp.sqrt(xp.constant(trust))
    if also_at is not None:
        more = (frame.centre - origin + frame.centre_low) + also_at / frame.gain
        u = xp.joined(u, more)
        rows = xp.joined(xp.stack(rows), xp.stack(solution.basis[-1]), axis=1)
        sizes = xp.constant(xp.total(xp.abs(rows) * scales[:, None]))
        trust = xp.reciprocal(sizes, sizes > 0)
    if model.lowest:  # every row has q₀ as a factor: its roots become the first nodes
        common = rows[0]
        trust, rows = trust * xp.abs(common), xp.stack(rows) * xp.reciprocal(common, common != 0)

    form = newton.interpolate(xp, u, trust, rows, model.size)
    form = newton.Newton(form.nodes, form.gains, form.coef * scales)
    if model.lowest:
        roots = (
            -origin + 0 * form.nodes[0],
            1 / reach(xp, frame) + 0 * form.gains[0],
            0 * form.coef[0],
        )
        form = newton.Newton._make(
            xp.concatenate([xp.stack([root] * model.lowest), rest])
            for root, rest in zip(roots, form, strict=True)
        )
    amounts = xp.add_to_first(xp.stack(solution.amounts), solved.offset)
    powers = xp.stack(solution.basis[POWERS]).swapaxes(0, 1) * scales
    if model.skipped:
        powers = xp.where(
            along(np.isin(range(len(powers)), model.powers)[:, None], origin), powers, 0.0
        )
    return Curve(origin, form, powers, amounts / (scales + (scales == 0)))
