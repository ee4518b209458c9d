"""The command's options, read as people type them."""

import argparse
import contextlib
import functools
import re

import numpy as np

from jaxpoly._command import Parser
from jaxpoly._lab.formula import parse

MAX_LIST = 200

DESCRIPTION = """\
Draw many small datasets from a known curve, fit polynomials to each, and split the error of each
degree into bias², variance and noise. With no options: a line against a quartic, on five points."""

EXAMPLES = """\
examples:
  %(prog)s --plot main.png
  %(prog)s --target "sin(2*pi*x)" --domain 0 1 --points 25 --noise 0.3 --degrees 0-9
  %(prog)s --noise 0.1 --degrees 4 --ridge 1e-4 0.01 1 100
  %(prog)s --points 25 --noise "0.05 + 0.1*x" --design grid"""


def options(argv: list[str]) -> argparse.Namespace:
    parser = Parser("biasvar", DESCRIPTION, EXAMPLES)
    add = parser.add_argument_group("the experiment (lists make a sweep)").add_argument
    add("--target", default="1/(1+x)", metavar="FORMULA", help="the true curve (default: 1/(1+x))")
    add("--domain", nargs=2, type=real, metavar=("LO", "HI"), help="the range of x (default: 0 5)")
    add_wholes = functools.partial(add, nargs="+", type=whole_numbers, metavar="N")
    add_reals = functools.partial(add, nargs="+", type=real_numbers)
    add_wholes("--degrees", default=[[1, 4]], help="such as 1 4 (the default) or 0-9")
    add_wholes("--points", default=[[5]], help="in each dataset (default: 5)")
    add_reals("--ridge", default=[[0.0]], metavar="L", help="the penalty (default: 0)")
    noise_help = "the standard deviation of y, or a formula in x (default: 0)"
    add("--noise", nargs="+", type=noises, default=[[0.0]], metavar="SD", help=noise_help)
    add("--no-intercept", dest="intercept", action="store_false", help="fit through the origin")
    add("--design", choices=["random", "grid"], default="random", help="where the points lie")
    add_reals("--at", default=[], metavar="X", help="test here, not over the whole domain")

    add = parser.add_argument_group("the Monte Carlo").add_argument
    add("--trials", type=whole, default=100_000, metavar="N", help="datasets (default: 1e5)")
    samplers = ["adaptive", "plain"]
    add("--sampler", choices=samplers, default="adaptive", help="plain is the textbook's way")
    add("--seed", type=whole, default=0, metavar="N", help="the same seed gives the same answer")
    add("--dtype", choices=["float32", "float64"], help="default: float64 if the device has it")
    parser.add_outputs("draw the fits and their errors along x, or a sweep's trade-off curves")

    add = parser.add_argument_group("several machines").add_argument
    add("--distributed", action="store_true", help="find the other processes of a cluster job")
    add("--coordinator", metavar="HOST:PORT", help="where process 0 listens, unauthenticated")
    add("--num-processes", type=whole, metavar="N", help="how many processes there are")
    add("--process-id", type=whole, metavar="I", help="which one this is, from 0")

    args = parser.parse_args(argv)
    for name in "degrees", "points", "ridge", "noise", "at":
        values = [*given for given in getattr(args, name)]
        setattr(args, name, list(dict.fromkeys(values)))
    if len(args.points) * len(args.ridge) * len(args.noise) * (1 + len(args.at)) > MAX_LIST:
        raise ValueError(
            f"a sweep is limited to {MAX_LIST} combinations of points, ridge, noise and x"
        )
    return args


def real(text: str) -> float:
    """A number, or arithmetic such as 2*pi."""
    with contextlib.suppress(ValueError):
        return float(text)
    with contextlib.suppress(ValueError):
        if np.isfinite(value := float(parse(text)(np, np.array(np.nan)))):
            return value
    raise argparse.ArgumentTypeError(f"{text!r} is not a number")


def whole(text: str) -> int:
    """Such as 1000000, 1e6, 10^6 or 1,000,000."""
    if re.fullmatch(r"-?\d+|\d{1,3}(,\d{3})+", text):
        return int(text.replace(",", ""))
    if not (value := real(text)).is_integer():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(value)


def real_numbers(text: str) -> list[float]:
    if re.fullmatch(r"-?\d+,\d+", text):
        raise argparse.ArgumentTypeError(
            f"{text!r} may be one number or two: use a point or a space"
        )
    return [real(part) for part in text.strip(",").split(",")]


def noises(text: str) -> list[float] | list[str]:
    """Numbers, or one formula in x."""
    if re.search(r"(?<![a-z])x(?![a-z])", text):
        return [text]
    return real_numbers(text)


def whole_numbers(text: str) -> list[int]:
    """Such as 4, 1,4 or 0-9."""
    numbers: list[int] = []
    for part in [text] if re.fullmatch(r"\d+,0\d\d", text) else text.strip(",").split(","):
        if not (ends := re.fullmatch(r"(\d+)[-–](\d+)", part)):
            numbers.append(whole(part))
        elif 0 <= int(ends[2]) - int(ends[1]) < MAX_LIST:
            numbers += range(int(ends[1]), int(ends[2]) + 1)
        else:
            raise argparse.ArgumentTypeError(f"{part} must rise, by less than {MAX_LIST}")
    return numbers
