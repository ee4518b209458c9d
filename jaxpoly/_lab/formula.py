"""A formula in x, parsed and never executed as Python."""

import ast
import dataclasses
import math
import operator
import re
from types import ModuleType

import numpy as np
import simpleeval

from jaxpoly._types import Array

MAX_LENGTH = 1000
MAX_DEPTH = 100

CONSTANTS = {"pi": math.pi, "e": math.e}
_ONE_ARGUMENT = (
    "abs ceil cos cosh exp expm1 floor log log10 log1p log2 sign sin sinc sinh sqrt cbrt tan tanh "
    "arccos arccosh arcsin arcsinh arctan arctanh acos acosh asin asinh atan atanh"
)
# Each function's name in NumPy and jax.numpy, and how many arguments it takes.
FUNCTIONS = {name: (name, 1) for name in _ONE_ARGUMENT.split()} | {
    "ln": ("log", 1),
    "min": ("minimum", 2),
    "max": ("maximum", 2),
    "minimum": ("minimum", 2),
    "maximum": ("maximum", 2),
    "pow": ("power", 2),
}
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_TYPESET = str.maketrans({"^": "**", "−": "-", "×": "*", "·": "*", "π": "pi"})
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻"
_LOWERED = str.maketrans(_SUPERSCRIPTS, "0123456789+-")


@dataclasses.dataclass(frozen=True)
class Formula:
    """Equal texts are equal formulas, so they share a compiled kernel."""

    text: str
    tree: ast.expr = dataclasses.field(compare=False)

    def __call__(self, xp: ModuleType, x: Array) -> Array:
        functions = {name: getattr(xp, known) for name, (known, _) in FUNCTIONS.items()}
        # Numbers are floats, so 9^9^9 overflows at once instead of filling the memory.
        names = {name: xp.asarray(value, x.dtype) for name, value in CONSTANTS.items()} | {"x": x}
        evaluator = simpleeval.SimpleEval(_OPERATORS, functions, names)
        evaluator.nodes[ast.Constant] = lambda node: xp.asarray(float(node.value), x.dtype)
        with np.errstate(all="ignore"):
            return xp.broadcast_to(evaluator.eval(self.text, self.tree), x.shape)


def parse(text: str) -> Formula:
    """Refuse anything but arithmetic on x, the constants and the listed functions."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the formula is limited to {MAX_LENGTH:,} characters")
    # "#" would start a comment, and silently cut the formula short.
    source = " ".join(text.translate(_TYPESET).replace("#", "?").split())
    if re.search(rf"[{_SUPERSCRIPTS}]( ?\*\*| [{_SUPERSCRIPTS}])", source):
        raise ValueError("a power of a superscript can be read in two ways: add parentheses")
    source = re.sub(f"[{_SUPERSCRIPTS}]+", lambda run: f"**({run[0].translate(_LOWERED)})", source)
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError) as error:
        reason = getattr(error, "msg", "it is nested too deeply").split(".")[0]
        raise ValueError(
            f"cannot read the formula {text[:60]!r}: {reason}. Write it like 2*x^2 + sin(pi*x)"
        ) from None
    _check(tree, 0)
    return Formula(text, tree)


def _check(node: ast.AST, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ValueError(f"the formula is nested more than {MAX_DEPTH} deep")
    children: list[ast.expr] = []
    match node:
        case ast.Constant(value=int(value) | float(value)) if not isinstance(value, bool):
            if not value < 1e308:
                raise ValueError("a number in the formula is too large")
        case ast.Name(id=name):
            if name != "x" and name not in CONSTANTS:
                raise ValueError(f"unknown name {name!r} in the formula: use x, pi and e")
        case ast.UnaryOp(op=op) if type(op) in _OPERATORS:
            children = [node.operand]
        case ast.BinOp(op=op) if type(op) in _OPERATORS:
            children = [node.left, node.right]
        case ast.Call(func=ast.Name(id=name), args=children, keywords=[]):
            if name not in FUNCTIONS:
                raise ValueError(f"unknown function {name!r}: use {', '.join(sorted(FUNCTIONS))}")
            if len(children) != FUNCTIONS[name][1]:
                raise ValueError(f"{name} takes {FUNCTIONS[name][1]} argument(s) in a formula")
        case _:
            raise ValueError(
                f"{ast.unparse(node)[:60]!r} is not allowed in a formula: use arithmetic on x, "
                "and plain functions such as sin(x)"
            )
    for child in children:
        _check(child, depth + 1)
