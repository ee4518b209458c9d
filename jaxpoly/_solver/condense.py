"""Replace a block of points by degree + 1 points that have the same least-squares fit.

The recurrence's α and β form a tridiagonal matrix, whose eigenvalues are the block's Gauss nodes.
With their Gauss weights, and the block's own fit as y, they have the same normal equations as the
block. G. H. Golub and J. H. Welsch (1969), Calculation of Gauss quadrature rules, Math. Comp. 23.
"""

import math
from typing import NamedTuple

import numpy as np

from jaxpoly._solver.factor import Model, lowered
from jaxpoly._solver.orthogonal import forsythe
from jaxpoly._solver.points import Frame, Points, Series, framed, zeroed
from jaxpoly._solver.summary import misfits
from jaxpoly._types import Array, Namespace


class Block(NamedTuple):
    ok: Array
    frame: Frame
    alpha: Array
    inverse_norms: Array
    amounts: Array
    offset: Array
    unit: Array
    used: Array
    misfit: Array  # the root of the χ² that the Gauss points no longer show


def solve_block(
    with_misfit: bool, xp: Namespace, model: Model, passes: int, points: Points
) -> Block:
    """The recurrence of one block, with every power up to the degree, and so with no `passes`."""
    frame, t = framed(xp, points)
    offset, y = lowered(xp, model, points)
    start = zeroed(xp, points.present, xp.ones_like(t))
    terms, residual, ok = forsythe(xp, t, start, y, points.weight, model.size, with_values=False)
    zero = xp.zeros_like(frame.gain + offset)
    misfit = misfits(xp, model, points, y, residual)[0] if with_misfit else zero
    return Block(
        ok & points.valid & (xp.abs(terms.amount[-1]) < math.inf),
        frame._replace(centre_low=frame.centre_low + zero),
        xp.stack(terms.alpha),
        xp.stack(terms.inverse_norm),
        xp.stack(terms.amount),
        offset + zero,
        points.unit + zero,
        xp.in_lanes_of(points.used, zero),
        misfit / points.unit,
    )


def gauss_points(blocks: Block) -> Series:
    """The short series of some NumPy blocks, whose fields have a row for each block."""
    k, roots = np.arange(blocks.alpha.shape[1]), blocks.inverse_norms**-0.5
    jacobi = np.zeros((*roots.shape, len(k)))
    jacobi[:, k, k] = blocks.alpha
    jacobi[:, k[1:], k[:-1]] = roots[:, 1:] / roots[:, :-1]
    nodes, vectors = np.linalg.eigh(jacobi)
    root_weight = vectors[:, 0] * roots[:, :1]
    frame = Frame._make(np.asarray(part)[:, None] for part in blocks.frame)
    return Series(
        x=np.repeat(frame.centre, len(k)),
        x_low=(frame.centre_low + nodes / frame.gain).ravel(),
        y=np.repeat(blocks.offset, len(k)),
        y_low=(np.einsum("bk,bkj->bj", blocks.amounts * roots, vectors) / root_weight).ravel(),
        sigma=(blocks.unit[:, None] / np.abs(root_weight)).ravel(),
    )
