"""Rows of a `Decomposition`, written for a student to read."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from jaxpoly._text.numbers import with_error

Row = dict[str, Any]


def best_row(rows: list[Row]) -> Row | None:
    """The row with the least error. A lower bound wins only if there is nothing else."""
    finite = [row for row in rows if math.isfinite(row["mse"])]
    return min(finite, key=lambda row: (row["status"] == "heavy-tailed", row["mse"]), default=None)


def report(
    setup: dict[str, Any], rows: list[Row], device: str, seconds: float, more: Sequence[str] = ()
) -> str:
    """What was run, the table, what it shows, and where and how fast it ran."""
    if setup["design"] == "random":
        method = f"{setup['trials']:,} datasets, {setup['sampler']} sampler, seed {setup['seed']}"
        method += "; ± is one standard error"
    else:
        method = "a fixed design, computed exactly"
    took = f"{seconds * 1e3:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"
    notes = [textwrap.fill(note, 100) for note in (_conclusion(rows), *_cautions(setup, rows))]
    heading, footer = f"{experiment(setup, rows)}\n{method}", f"{device}, {setup['dtype']}, {took}"
    return "\n\n".join([heading, grid(rows), "\n".join(notes), *more, footer])


def grid(rows: list[Row]) -> str:
    from tabulate import tabulate  # slow to import, and needed only here

    def figure(row: Row, name: str) -> str:
        if row["status"] == "heavy-tailed" and name != "bias2" and math.isfinite(row[name]):
            return f"roughly >= {float(f'{row[name]:.2g}'):g}"
        return with_error(row[name], row[f"{name}_se"])

    best, columns = best_row(rows), {name: [f"{r[name]:g}" for r in rows] for name in _varied(rows)}
    columns |= {"bias²": [figure(r, "bias2") for r in rows]}
    columns |= {"variance": [figure(r, "variance") for r in rows]}
    if rows[0]["noise"]:
        columns["noise"] = [f"{r['noise']:.6g}" for r in rows]
    columns["mse"] = [figure(r, "mse") for r in rows]
    if any(r["status"] in ("infinite", "heavy-tailed") for r in rows):
        columns["median mse"] = [f"{r['median_mse']:.2g}" for r in rows]
    columns["status"] = [r["status"] + "  <- best" * (r is best and len(rows) > 1) for r in rows]
    return tabulate(columns, "keys", disable_numparse=True)


def _varied(rows: list[Row]) -> list[str]:
    return ["degree", *(name for name in ("points", "ridge") if len({r[name] for r in rows}) > 1)]


def _name(row: Row, rows: list[Row]) -> str:
    return ", ".join(f"{name} {row[name]:g}" for name in _varied(rows))


def experiment(setup: dict[str, Any], rows: list[Row]) -> str:
    varied, test_x = _varied(rows), setup["test_x"]
    placed = {"random": "random", "grid": "evenly spaced"}.get(str(setup["design"]), "given")
    count = "" if "points" in varied else f"{rows[0]['points']} "
    parts = [f"y = {setup['target']} on [{setup['domain'][0]:.12g}, {setup['domain'][1]:.12g}]"]
    parts.append(f"{count}{placed} point{'s' * (count != '1 ')}")
    parts.append(f"noise sd {setup['noise']:g}" if setup["noise"] else "no noise")
    parts += [f"ridge {rows[0]['ridge']:g}"] * ("ridge" not in varied and rows[0]["ridge"] > 0)
    parts += ["no intercept"] * (not setup["intercept"])
    if test_x and len(test_x) <= 6:
        verb = "tested at" if len(test_x) == 1 else "averaged over"
        parts.append(f"{verb} x = {', '.join(f'{x:.12g}' for x in test_x)}")
    elif test_x:
        parts.append(f"averaged over {len(test_x):,} x")
    return ", ".join(parts)


def _conclusion(rows: list[Row]) -> str:
    best, legend = best_row(rows), "mse = bias² + variance" + " + noise" * (rows[0]["noise"] > 0)
    rival = best_row([row for row in rows if row is not best])
    if best is None or len(rows) == 1:
        return f"{legend}."
    doubts = [r for r in rows if r["status"] == "heavy-tailed" and r["mse"] <= best["mse"]]
    text = (
        f"{legend}. The {'lower' if len(rows) == 2 else 'lowest'} error is at {_name(best, rows)}"
    )
    if doubts:
        return f"{text}, as far as can be told: {_name(doubts[0], rows)} has only a lower bound."
    if rival and rival["status"] != "heavy-tailed":
        margin = 2 * math.hypot(best["mse_se"], rival["mse_se"]) + 1e-9 * best["mse"]
        if rival["mse"] - best["mse"] <= margin:
            return f"{text}, but {_name(rival, rows)} is too close to tell apart."
    return f"{text}."


def _cautions(setup: dict[str, Any], rows: list[Row]) -> list[str]:
    notes = []
    if infinite := [row for row in rows if row["status"] == "infinite"]:
        cause = ", and the fit then magnifies the noise"
        if not setup["noise"]:
            cause = " near x = 0, where the target is not 0 but the fit must be, and it then grows"
        needs = {row["degree"]: row["points_needed"] for row in infinite}
        cure = ", ".join(f"{points} for degree {degree}" for degree, points in needs.items())
        notes.append(
            f"infinite: random points sometimes bunch together{cause} without limit. Use the "
            f"median mse, a typical dataset's. The cure: more points (at least {cure}), a ridge, "
            "or a grid design."
        )
    if any(row["status"] == "heavy-tailed" for row in rows):
        cure = "The adaptive sampler, more" if setup["sampler"] == "plain" else "More"
        notes.append(
            "heavy-tailed: a few rare datasets carry the variance, so the figure is likely too low "
            f"and may be infinite. The median mse is a typical dataset's. {cure} trials or points, "
            "a ridge or a grid design may help."
        )
    if dropped := [f"{row['dropped']:,} at {_name(row, rows)}" for row in rows if row["dropped"]]:
        notes.append(
            f"Datasets dropped as too near singular for {setup['dtype']}: {'; '.join(dropped)}."
        )
    return notes
