"""How many digits a number is shown with. Decided here, once."""

import math


def with_error(value: float, error: float) -> str:
    """`value ± error`, down to the error's second digit."""
    if math.isinf(value):
        return "infinite"
    if math.isnan(value):
        return "unknown"
    if not 0 < error < math.inf:
        return f"{value:.6g}" if error == 0 else f"about {value:.1g}"
    last = math.floor(math.log10(error)) - 1
    first = math.floor(math.log10(max(value, error)))
    if first >= -4 and last <= 0:
        return f"{value:.{-last}f} ± {error:.{-last}f}"
    return (
        f"({value / 10.0**first:.{first - last}f} ± {error / 10.0**first:.{first - last}f})e{first}"
    )
