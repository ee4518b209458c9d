"""Check and convert what a loss is taken on."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from jaxpoly._runtime import checks, labels
from jaxpoly._runtime.arrays import as_floats, is_concrete, on_host, rules
from jaxpoly._runtime.batch import call
from jaxpoly._runtime.ops import namespace
from jaxpoly._solver.points import is_complete, is_not_gap
from jaxpoly._types import Array


class Data(NamedTuple):
    """x and y are `(..., points)`, and the other two broadcast. A gap has zeros."""

    x: Array
    y: Array
    precision: Array  # 1 / sigma
    ridge: Array


def checked(
    coef: object, x: object, y: object, sigma: object, ridge: object, lr: object = None
) -> tuple[ModuleType, Array, Data, Array | None]:
    """The namespace, and in its dtype the coefficients, the data and the learning rate."""
    x, y, sigma = labels.aligned(-1, x=x, y=y, sigma=sigma)[1].values()
    shape = as_floats(coef=coef)[1][0].shape
    penalty = checks.ridges(ridge, shape[-1] if shape else 1)
    xp, (coefs, xs, ys, sigmas, ridges, rate) = as_floats(
        coef=coef,
        x=x,
        y=y,
        sigma=1.0 if sigma is None else sigma,
        ridge=0.0 if penalty is None else penalty,
        lr=None if lr is None else checks.non_negative("lr", lr),
    )
    with rules(xp):
        sigmas = checks.deviations(xp, sigmas)
    batch = checks.series_shape({"x": xs, "y": ys}, sigmas)
    check_coef(coefs, batch)
    if xp is np and is_complete(xs, ys, sigmas):
        return xp, coefs, Data(xs, ys, 1 / sigmas, ridges), rate
    if not batch and all(map(is_concrete, (xs, ys, sigmas))):
        seen = np.broadcast_arrays(*map(on_host, (xs, ys, sigmas)))
        checks.check_values({"x": seen[0], "y": seen[1]}, seen[2], is_not_gap(*seen))
    return xp, coefs, call(xp, _with_zeros_at_gaps, (), xs, ys, sigmas, ridges), rate


def check_coef(coef: Array, batch: tuple[int, ...]) -> None:
    if not coef.ndim or not coef.shape[-1]:
        raise ValueError(f"coef must hold at least one coefficient, but has shape {coef.shape}")
    if batch and coef.ndim > 1:
        checks.batch_shape(coef=coef.shape[:-1], x=batch)


def _with_zeros_at_gaps(x: Array, y: Array, sigma: Array, ridge: Array) -> Data:
    xp, present = namespace(x), is_not_gap(x, y, sigma)
    sigma = xp.where(present, xp.where(sigma > 0, sigma, xp.nan), 1)
    return Data(xp.where(present, x, 0), xp.where(present, y, 0), present / sigma, ridge)
