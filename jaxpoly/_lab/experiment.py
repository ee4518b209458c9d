"""The arguments of `bias_variance`, checked before any long work."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Mapping

import jax
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from jaxpoly._fitting.fitted import Fit
from jaxpoly._lab.distribution import Distribution, SciPyDistribution, as_distribution
from jaxpoly._lab.formula import Formula
from jaxpoly._lab.general.models import Model, all_estimators, as_models
from jaxpoly._lab.noise import Sigma, as_noise, noise_at, sigma_of
from jaxpoly._lab.settings import Settings
from jaxpoly._lab.target import Target, as_target, survey, values
from jaxpoly._runtime.arrays import as_array, is_concrete
from jaxpoly._runtime.checks import check_size, flag, non_negative, whole_number
from jaxpoly._runtime.devices import platform
from jaxpoly._text.numbers import significant

MAX_DEGREE = 40
MAX_TRIALS = 10**10
MAX_RANDOM_POINTS = 10**4
MAX_FIXED_POINTS = 10**6  # in a fixed design, in test_x, and in real data
MAX_HEIGHT = 1e100  # of y, so that sums of its squares stay in range
NARROWEST = 1000  # steps of the dtype that a domain must span

DEGREES = (1, 4)
DEGREE_TRIALS = 100_000
MODEL_TRIALS = 2000

type Curve = str | float | Callable
type Degrees = int | Iterable[int]
type Models = Mapping  # from labels of any kind to learners
type Design = str | ArrayLike | SciPyDistribution


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Setup(Settings):
    """One experiment on a known curve: its settings, and the functions that those describe."""

    target: Target
    height: float  # the target's greatest magnitude
    noise_curve: Target | None  # the standard deviation at x, where it varies
    distribution: Distribution | None  # of a random x that is not uniform
    models: tuple[Model, ...]
    sigma: Sigma | None  # from a weighted `Fit`: it sets the noise, and weights the degrees

    @property
    def unit(self) -> float:
        """The size of y, by which it is divided so that its squares stay in range."""
        return max(self.height, self.noise) or 1.0


def checked(
    target: Curve,
    degrees: Degrees = DEGREES,
    *,
    models: Models | None = None,
    domain: ArrayLike | None = None,
    points: int = 5,
    trials: int | None = None,
    noise: Curve | None = None,
    ridge: float = 0.0,
    intercept: bool = True,
    design: Design = "random",
    sampler: str = "adaptive",
    test_x: ArrayLike | None = None,
    seed: int = 0,
    dtype: DTypeLike | None = None,
) -> Setup:
    """Fill in the defaults, and raise `ValueError` for an experiment that makes no sense."""
    refuse_tracers(target, degrees, domain, points, trials, noise, ridge, design, test_x, seed)
    curve, ridge = as_target(target), non_negative("ridge", ridge)
    degrees, learners = degrees_or_models(degrees, models)
    intercept = flag("intercept", intercept)
    if learners and (ridge or not intercept):
        raise ValueError("ridge and intercept belong to degrees: give them to each model instead")
    if not isinstance(sampler, str) or sampler not in ("adaptive", "plain"):
        raise ValueError(f"sampler must be 'adaptive' or 'plain', not {sampler!r}")

    distribution = as_distribution(design)
    fixed = None if isinstance(design, str) or distribution else _some_x("design", design)
    lo, hi = _domain(domain, target, fixed, distribution)
    if fixed is not None:
        points = len(fixed)
    elif distribution or design == "random":
        points = whole_number("points", points, 1, MAX_RANDOM_POINTS)
    elif design == "grid":
        points = whole_number("points", points, 1, MAX_FIXED_POINTS)
        fixed = np.linspace(lo, hi, points)
    else:
        raise ValueError(
            f"design must be 'random', 'grid', some x or a SciPy distribution, not {design!r}"
        )
    if degrees and not ridge:
        usable = points if fixed is None else np.unique(fixed[(fixed != 0) | intercept]).size
        check_determined(max(degrees), intercept, usable)
    exact = fixed is not None and bool(degrees)
    kind = as_dtype(dtype, on_cpu=exact or all_estimators(learners))
    if exact:
        kind = np.dtype(float)  # one dataset, which the host solves
    elif hi - lo < NARROWEST * float(np.finfo(kind).eps) * max(-lo, hi):
        raise ValueError(f"the domain is too narrow for {kind} so far from zero: shift x")

    tested = None if test_x is None else _some_x("test_x", test_x)
    seen, (sd, noise_curve) = survey(curve, lo, hi), as_noise(noise, target, (lo, hi))
    check_resolved("the target", seen.y.min() - sd, seen.y.max() + sd, kind)
    height, brings_noise = seen.height, isinstance(target, Fit) and noise is None
    for x in fixed, tested:
        if x is not None:
            height = max(height, float(np.abs(values(curve, x)).max()))
            noise_at(noise_curve, sd, x)
    if max(height, sd) > MAX_HEIGHT:
        raise ValueError("the target or the noise passes 1e100, too large to square: rescale it")
    if trials is None:
        trials = MODEL_TRIALS if learners else DEGREE_TRIALS
    sigma = sigma_of(target, points, fixed) if brings_noise else None  # type: ignore[arg-type]
    general = not exact and any([learners, distribution, noise_curve, sigma])
    return Setup(
        engine="exact" if exact else "general" if general else "polynomial",
        target=curve,
        target_text=curve.text,
        labels=tuple(model.label for model in learners) or degree_labels(degrees),
        degrees=degrees,
        domain=(lo, hi),
        points=points,
        trials=whole_number("trials", trials, 1, MAX_TRIALS),
        noise=sd,
        noise_text=_noise_text(noise_curve, sd),
        ridge=ridge,
        intercept=intercept,
        design=fixed,
        design_text=_design_text(fixed, distribution, (lo, hi)),
        sampler="plain" if general else sampler,
        test_x=tested,
        seed=whole_number("seed", seed, 0, math.inf),
        dtype=kind,
        height=height,
        noise_curve=noise_curve,
        distribution=distribution,
        models=learners,
        sigma=sigma,
        weighted=sigma is not None and not learners,
    )


def refuse_tracers(*arguments: object) -> None:
    # A long list of plain numbers is the usual case, so only its kinds are looked at.
    kinds = {type(leaf): leaf for leaf in jax.tree.leaves(arguments)}
    if not all(map(is_concrete, kinds.values())):
        raise ValueError(
            "the laboratory cannot be traced: it draws datasets and judges them in Python, so call "
            "it outside jax.jit, jax.vmap and jax.grad, and use jp.sweep to vary an argument"
        )


def degrees_or_models(
    degrees: Degrees | None, models: Models | None
) -> tuple[tuple[int, ...], tuple[Model, ...]]:
    """One of the two is empty."""
    if models is not None:
        if degrees is not DEGREES and degrees is not None:
            raise ValueError(
                "give degrees or models, not both: jp.learners.polynomial(degree) is a model"
            )
        return (), as_models(models)
    if isinstance(degrees, Mapping):
        raise ValueError("degrees must be whole numbers: pass learners by name, as models={...}")
    listed = list(itertools.islice(degrees, MAX_DEGREE + 2)) if np.iterable(degrees) else [degrees]
    if not 0 < len(listed) <= MAX_DEGREE + 1:
        raise ValueError(f"degrees must hold from 1 to {MAX_DEGREE + 1} degrees")
    return tuple(whole_number("degree", degree, 0, MAX_DEGREE) for degree in listed), ()


def degree_labels(degrees: tuple[int, ...]) -> tuple[str, ...]:
    return tuple(f"degree {degree}" for degree in degrees)


def check_determined(degree: int, intercept: bool, usable: int) -> None:
    if (unknowns := degree + intercept) > usable:
        raise ValueError(
            f"degree {degree} has {unknowns} unknowns, more than the {usable} usable "
            "points can determine: lower the degree, add points, or set a ridge"
        )


def check_resolved(name: str, lo: float, hi: float, dtype: np.dtype) -> None:
    """Refuse values that float32 would round together, though float64 tells them apart."""
    size, eps = max(-lo, hi), float(np.finfo(dtype).eps)
    if NARROWEST * np.finfo(float).eps * size < hi - lo < NARROWEST * eps * size:
        raise ValueError(f"{name} varies too little for {dtype} so far from zero: shift it")


def as_dtype(dtype: DTypeLike | None, on_cpu: bool) -> np.dtype:
    """Work that is `on_cpu` does not ask for the platform, which would claim any accelerator."""
    on_tpu = not on_cpu and platform() == "tpu"
    try:
        chosen = np.dtype(dtype if dtype is not None else "float32" if on_tpu else "float64")
    except TypeError:
        chosen = np.dtype(object)
    if chosen not in (np.float32, np.float64) or (on_tpu and chosen == np.float64):
        raise ValueError(f"dtype must be float32{'' if on_tpu else ' or float64'}, not {dtype}")
    return chosen


def host_copy(name: str, value: object) -> np.ndarray:
    """A float64 copy, wherever the array lives."""
    with jax.transfer_guard("allow"):
        return np.array(as_array(name, value), float, order="C")


def _some_x(name: str, value: object) -> np.ndarray:
    x = np.atleast_1d(host_copy(name, value))
    check_size(f"the length of {name}", x.size, MAX_FIXED_POINTS)
    if x.ndim != 1 or not x.size or not np.isfinite(x).all():
        raise ValueError(f"{name} must be a flat list of finite numbers, with at least one")
    return x


def _domain(
    domain: object, target: Curve, fixed: np.ndarray | None, distribution: Distribution | None
) -> tuple[float, float]:
    if domain is None and fixed is not None:
        domain = fixed.min(), fixed.max()
    elif domain is None and distribution is not None:
        domain = distribution.domain
    elif domain is None:
        domain = target.domain if isinstance(target, Fit) else (0, 5)
    ends = host_copy("domain", domain)
    if ends.shape != (2,) or not math.isfinite(float(ends[1]) - float(ends[0])):
        raise ValueError(f"domain must be two finite numbers, not {domain}")
    if not ends[0] < ends[1]:
        raise ValueError(f"domain must run from low to high, not from {ends[0]:g} to {ends[1]:g}")
    return float(ends[0]), float(ends[1])


def _design_text(
    fixed: np.ndarray | None, distribution: Distribution | None, domain: tuple[float, float]
) -> str:
    if fixed is None:
        return "random" if distribution is None else distribution.text
    return "grid" if np.array_equal(fixed, np.linspace(*domain, len(fixed))) else "given"


def _noise_text(curve: Target | None, sd: float) -> str | None:
    if curve is None:
        return None
    if isinstance(curve, Formula):
        return curve.text
    return f"{curve.text} (rms {significant(sd)})"  # its size tells one lambda from another
