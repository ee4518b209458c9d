"""What one dataset adds to the sums.

Let d be its fit to the y without noise, less the centre. Noise of variance σ² has a mean of 0, and
gives the fit a variance of σ² v, where v depends on the x alone. So averaged over the noise,

    its terms are    weight · d    and    weight · (d² + σ² v).

That averaging is Rao-Blackwellisation: it scatters less than drawing the noise would.
"""

import jax.numpy as jnp

from jaxpoly._lab.polynomial.fitting import Fits
from jaxpoly._lab.polynomial.inputs import Numbers
from jaxpoly._lab.tally import Sums
from jaxpoly._runtime.layout import barrier, sums
from jaxpoly._types import Array

# Rounding in y acts as noise. A fit is dropped if, at the first two nodes, that could be this
# much of its squared error. At 1, one float32 run in 300 kept a fit that was all rounding.
MOST_ROUNDING = 1 / 4


def weighted_terms(numbers: Numbers, fits: Fits, weight: Array) -> tuple[Sums, Array, Array]:
    """The `sums`, `error` and `deviation` of an `Outcome`.

    Products are written out where they are used, since XLA would store a d² that had two uses.
    """
    d = barrier((fits.curves - numbers.centre) * numbers.inexact[:, None])
    v, train_mse = fits.unit_variance, fits.train_mse * numbers.inexact
    from_noise = jnp.zeros_like(d)
    if numbers.noise_variance is not None:
        v, train_mse = barrier(v), train_mse + numbers.noise_variance * fits.unit_train_mse
        from_noise = jnp.where(numbers.finite[:, None], numbers.noise_variance * v, 0)
    (error,) = sums((numbers.weights * d * d + numbers.weights * from_noise).T)

    rounding = numbers.rounding * (v[:, 0] + v[:, min(1, v.shape[1] - 1)]) / 2
    sound = (rounding <= MOST_ROUNDING * (error + numbers.floor)) & (error < jnp.inf)
    kept = barrier(jnp.where(sound, weight, 0))
    w = kept[:, None]
    terms = Sums(  # a dropped fit may be NaN, which a weight of 0 would not remove
        deviation=jnp.where(w > 0, w * d, 0),
        square=jnp.where(w > 0, w * d * d + w * from_noise, 0),
        tested=None,
        kept=kept,
        train_mse=jnp.where(kept > 0, kept * train_mse, 0),
        dropped=(kept < weight).astype(d.dtype),
        dropped_weight=weight - kept,
    )
    return terms, jnp.where(kept > 0, kept * error, -1), d
