"""The arguments of `bias_variance`, checked before any long work."""

import math
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxpoly._checks import amount, check_size, whole_number
from jaxpoly._fitted import Fit
from jaxpoly._lab.target import Target, as_target, largest_value, values
from jaxpoly._precision import as_array

MAX_DEGREE = 40
MAX_TRIALS = 10**10
MAX_RANDOM_POINTS = 10**4
MAX_FIXED_POINTS = 10**6  # in a fixed design, and in test_x


class Setup(NamedTuple):
    """One experiment. `design` holds the x of a fixed design, and is None for a random one."""

    target: Target
    degrees: tuple[int, ...]
    domain: tuple[float, float]
    points: int
    trials: int
    noise: float  # the standard deviation, or its root mean square over the domain
    ridge: float
    intercept: bool
    design: np.ndarray | None
    sampler: str
    test_x: np.ndarray | None
    seed: int
    dtype: np.dtype
    height: float  # the target's greatest magnitude
    noise_curve: Target | None = None  # the standard deviation at x, where it varies

    @property
    def counts(self) -> np.ndarray:
        """The number of unknowns at each degree."""
        return np.array(self.degrees) + self.intercept

    @property
    def description(self) -> str:
        """Equal for equal experiments, in any process."""
        rest = self._replace(height=0)[1:]
        return repr(
            [self.target.text, *(a.tolist() if isinstance(a, np.ndarray) else a for a in rest)]
        )

    @property
    def on_grid(self) -> bool:
        grid = np.linspace(*self.domain, self.points)
        return self.design is not None and np.array_equal(self.design, grid)


def checked(
    target: Any,
    degrees: Any,
    *,
    domain: Any,
    points: Any,
    trials: Any,
    noise: Any,
    ridge: Any,
    intercept: bool,
    design: Any,
    sampler: str,
    test_x: Any,
    seed: Any,
    dtype: Any,
) -> Setup:
    """Fill in the defaults, and raise `ValueError` for an experiment that makes no sense."""
    curve = as_target(target)
    listed = degrees if np.iterable(degrees) else [degrees]
    degrees = tuple(whole_number("degree", degree, 0, MAX_DEGREE) for degree in listed)
    if not 0 < len(degrees) <= MAX_DEGREE + 1:
        raise ValueError(f"degrees must hold from 1 to {MAX_DEGREE + 1} degrees")
    if sampler not in ("adaptive", "plain"):
        raise ValueError(f"sampler must be 'adaptive' or 'plain', not {sampler!r}")
    if noise is None:
        noise = target.noise_sd() if isinstance(target, Fit) else 0.0
        if math.isnan(noise):
            raise ValueError("the Fit has no degree of freedom left to show its noise: pass noise")
    noise, ridge = amount("noise", noise), amount("ridge", ridge)

    fixed = None if isinstance(design, str) else _some_x("design", design)
    if domain is None and fixed is not None:
        domain = fixed.min(), fixed.max()
    elif domain is None:
        domain = target.domain if isinstance(target, Fit) else (0, 5)
    lo, hi = _domain(domain)
    if fixed is not None:
        points = len(fixed)
    elif design == "grid":
        points = whole_number("points", points, 1, MAX_FIXED_POINTS)
        fixed = np.linspace(lo, hi, points)
    elif design == "random":
        points = whole_number("points", points, 1, MAX_RANDOM_POINTS)
    else:
        raise ValueError(f"design must be 'random', 'grid' or an array of x, not {design!r}")

    distinct = points if fixed is None else np.unique(fixed[(fixed != 0) | bool(intercept)]).size
    if (unknowns := max(degrees) + bool(intercept)) > distinct and not ridge:
        raise ValueError(
            f"degree {max(degrees)} has {unknowns} unknowns, more than the {distinct} usable "
            "points can determine: lower the degree, add points, or set a ridge"
        )
    if test_x is not None:
        test_x = _some_x("test_x", test_x)
    height = largest_value(curve, lo, hi)
    for x in fixed, test_x:
        height = height if x is None else max(height, np.abs(values(curve, x)).max())
    if max(height, noise) > 1e100:
        raise ValueError("the target or the noise passes 1e100, too large to square: rescale it")
    trials, seed = (
        whole_number("trials", trials, 1, MAX_TRIALS),
        whole_number("seed", seed, 0, math.inf),
    )
    experiment = curve, degrees, (lo, hi), points, trials, noise, ridge, bool(intercept), fixed
    return Setup(*experiment, sampler, test_x, seed, _dtype(dtype, lo, hi, fixed), height)


def _some_x(name: str, x: Any) -> np.ndarray:
    x = np.atleast_1d(as_array(name, x))
    check_size(f"the length of {name}", x.size, MAX_FIXED_POINTS)
    if x.ndim != 1 or not x.size or not np.isfinite(x).all():
        raise ValueError(f"{name} must be a flat list of finite numbers, with at least one")
    return x.astype(float)


def _domain(domain: Any) -> tuple[float, float]:
    ends = np.asarray(as_array("domain", domain), float)
    if ends.shape != (2,) or not math.isfinite(float(ends[1]) - float(ends[0])):
        raise ValueError(f"domain must be two finite numbers, not {domain}")
    if not ends[0] < ends[1]:
        raise ValueError(f"domain must run from low to high, not from {ends[0]:g} to {ends[1]:g}")
    return float(ends[0]), float(ends[1])


def _dtype(dtype: Any, lo: float, hi: float, fixed: np.ndarray | None) -> np.dtype:
    on_tpu = jax.default_backend() == "tpu"
    try:
        chosen = np.dtype(dtype if dtype is not None else "float32" if on_tpu else "float64")
    except TypeError:
        chosen = np.dtype(object)
    if chosen not in (np.float32, np.float64) or (on_tpu and chosen == np.float64):
        raise ValueError(f"dtype must be float32{'' if on_tpu else ' or float64'}, not {dtype}")
    if fixed is not None:
        return np.dtype(float)  # one dataset, which the host solves
    if hi - lo < 1000 * float(np.finfo(chosen).eps) * max(-lo, hi):
        raise ValueError(f"the domain is too narrow for {chosen} so far from zero: shift x")
    return chosen
