"""Rows of a `Decomposition`, written for a student to read."""

import html
import math
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

lazy from tabulate import tabulate

from jaxpoly._lab.settings import Settings, level
from jaxpoly._text.numbers import duration, rounded, significant, with_error

type Row = dict[str, Any]

WIDTH = 100
NAMES = {"degree": "degree", "label": "model", "points": "points", "ridge": "ridge"}
NAMES |= {"noise_sd": "noise sd"}
INTERPOLATES = 1e-12  # a training error below this share of the test error is only rounding
TRAIN_DIGITS = 3  # often it is known to eight, which would only widen the table
EQUAL = 1e-9  # exact errors within this share of each other are the same but for rounding
ROUNDING = 1e-13  # of an mse
MEDIAN_MARGIN = 0.05  # of a median, less the noise: more than another seed would move it


class Report(NamedTuple):
    heading: list[str]
    columns: dict[str, list[str]]
    notes: list[str]
    machine: str
    seconds: float

    @property
    def footer(self) -> str:
        return f"{self.machine}, {duration(self.seconds)}"

    def text(self, more: Sequence[str] = ()) -> str:
        notes = "\n".join(textwrap.fill(note, WIDTH) for note in self.notes)
        return "\n\n".join(["\n".join(self.heading), self.grid(), notes, *more, self.footer])

    def html(self) -> str:
        def paragraph(lines: list[str]) -> str:
            return f"<p>{'<br>'.join(map(html.escape, lines))}</p>"

        parts = paragraph(self.heading), self.grid("html"), paragraph([*self.notes, self.footer])
        # The classes keep notebooks from reading a label with two dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def grid(self, form: str = "simple") -> str:
        return str(tabulate(self.columns, "keys", form, disable_numparse=True))


def report(runs: list[Settings], rows: list[Row], device: str, seconds: float) -> Report:
    """What was run, the table, what it shows, and where and how fast it ran."""
    settings = runs[0]
    if settings.engine == "exact":
        method = "a fixed design, computed exactly"
    else:
        unit = "resamples" if settings.from_data else "datasets"
        samplers = " and ".join(dict.fromkeys(each.sampler for each in runs))
        sampler = (
            f", {samplers} sampler" if any(each.engine == "polynomial" for each in runs) else ""
        )
        method = (
            f"{settings.trials:,} {unit}{sampler}, seed {settings.seed}; ± is one standard error"
        )
    return Report(
        heading=[settings.heading(varied(rows)), method],
        columns=_columns(settings, rows),
        notes=[_conclusion(settings, rows), *_cautions(settings, rows)],
        machine=f"{device}, {settings.dtype.name}",
        seconds=seconds,
    )


def best_row(rows: list[Row]) -> Row | None:
    """The row with the least error, unless that is in doubt.

    A heavy-tailed error is only a lower bound, so its row must clearly beat every other, both in
    the mean and in the median.
    """
    least = _least(rows)
    if least is None or least["status"] != "heavy-tailed":
        return least
    others = [row for row in rows if row is not least]
    return least if all(_wins(least, row) and _median_wins(least, row) for row in others) else None


def _least(rows: list[Row]) -> Row | None:
    """The first row of least mse, so that rounding never decides a tie."""
    least = min((row["mse"] for row in rows if math.isfinite(row["mse"])), default=math.nan)
    return next((row for row in rows if row["mse"] <= least * (1 + ROUNDING)), None)


def _wins(row: Row, rival: Row) -> bool:
    """Whether its mse is lower by more than two standard errors."""
    # A lower bound's bar is wide because the figure may be higher, which would not help the rival.
    rival_se = 0 if rival["status"] == "heavy-tailed" else rival["mse_se"]
    margin = 2 * math.hypot(row["mse_se"], rival_se) + EQUAL * row["mse"]
    return rival["mse"] == math.inf or rival["mse"] - row["mse"] > margin


def _median_wins(row: Row, rival: Row) -> bool:
    noise = rival["noise"] if rival["noise"] > 0 else 0  # it is NaN for real data
    return rival["median_mse"] - row["median_mse"] > MEDIAN_MARGIN * (rival["median_mse"] - noise)


def varied(rows: list[Row]) -> tuple[str, ...]:
    """The keys that tell the rows apart: the degree or the label, then any that a sweep varies."""
    swept = [key for key in ("points", "ridge", "noise_sd") if len({r.get(key) for r in rows}) > 1]
    return "degree" if "degree" in rows[0] else "label", *swept


def name(row: Row, keys: Sequence[str]) -> str:
    """Such as "degree 4, points 20". A label needs no "model" before it, unless it is a number."""
    worded = row["label"][:1].isalpha() or " " in row["label"]
    return ", ".join(
        row[key] if key == "label" and worded else f"{NAMES[key]} {level(row[key])}" for key in keys
    )


def bias_name(settings: Settings) -> str:
    return "bias² + noise" if settings.from_data else "bias²"


def _columns(settings: Settings, rows: list[Row]) -> dict[str, list[str]]:
    def figure(row: Row, key: str) -> str:
        bounded = row["status"] == "heavy-tailed" and key in ("variance", "mse")
        if bounded and math.isfinite(row[key]):
            return f"roughly >= {rounded(row[key])}"
        if key == "train_mse" and row[key] < INTERPOLATES * row["median_mse"]:
            return "0"
        if key == "train_mse" and 0 < row["train_mse_se"] < 10**-TRAIN_DIGITS * row[key]:
            return significant(row[key], TRAIN_DIGITS)
        return with_error(row[key], row[f"{key}_se"])

    best = best_row(rows) if len(rows) > 1 else None
    columns = {NAMES[key]: [level(row[key]) for row in rows] for key in varied(rows)}
    columns[bias_name(settings)] = [figure(row, "bias2") for row in rows]
    columns["variance"] = [figure(row, "variance") for row in rows]
    if _is_noisy(rows):
        columns["noise"] = [significant(row["noise"], 6) for row in rows]
    columns["mse"] = [figure(row, "mse") for row in rows]
    if any(row["status"] in ("infinite", "heavy-tailed") for row in rows):
        columns["median mse"] = [significant(row["median_mse"], 2) for row in rows]
    columns["train mse"] = [figure(row, "train_mse") for row in rows]
    columns["status"] = [f"{r['status']}  <- best" if r is best else r["status"] for r in rows]
    return columns


def _is_noisy(rows: list[Row]) -> bool:
    return any(row["noise"] > 0 for row in rows)


def _conclusion(settings: Settings, rows: list[Row]) -> str:
    legend = "mse = bias² + variance + noise." if _is_noisy(rows) else "mse = bias² + variance."
    if settings.from_data:
        legend = "mse = (bias² + noise) + variance: data alone cannot part bias² from noise."
    least, keys = _least(rows), varied(rows)
    if least is None or len(rows) == 1:
        return legend
    if best_row(rows) is None:
        return f"{legend} No row is marked best: {name(least, keys)} may be, but is heavy-tailed."
    text = f"{legend} The {'lower' if len(rows) == 2 else 'lowest'} error is at {name(least, keys)}"
    if least["status"] == "heavy-tailed":
        return f"{text}, in the mean and in the median."
    rival = _least([row for row in rows if row is not least and row["status"] != "heavy-tailed"])
    if rival and not _wins(least, rival):
        return f"{text}, but {name(rival, keys)} is too close to tell apart."
    return f"{text}."


def _cautions(settings: Settings, rows: list[Row]) -> list[str]:
    notes, keys = [], varied(rows)
    if infinite := [row for row in rows if row["status"] == "infinite"]:
        cause = ", and the fit then magnifies the noise"
        if not _is_noisy(infinite):
            cause = " near x = 0, where the target is not 0 but the fit must be, and it then grows"
        needs = {row["label"]: row["points_needed"] for row in infinite}
        cure = ", ".join(f"{points} for {label}" for label, points in needs.items())
        notes.append(
            f"infinite: random points sometimes bunch together{cause} without limit. Use the "
            f"median mse, a typical dataset's. The cure: more points (at least {cure}), a ridge, "
            "or a grid design."
        )
    if any(row["status"] == "heavy-tailed" for row in rows):
        cure = "More trials or points, a ridge or a grid design"
        if settings.from_data:
            cure = "More trials, or a simpler model,"
        elif settings.engine == "polynomial" and settings.sampler == "plain":
            cure = "The adaptive sampler, more trials or points, a ridge or a grid design"
        notes.append(
            "heavy-tailed: a few rare datasets carry the variance, so the figure is likely too low "
            f"and may be infinite. The median mse is a typical dataset's. {cure} may help."
        )
    if dropped := [f"{row['dropped']:,} at {name(row, keys)}" for row in rows if row["dropped"]]:
        why = (
            f"as too near singular for {settings.dtype.name}"
            if settings.degrees
            else "for a NaN or an infinity"
        )
        notes.append(f"Datasets dropped {why}: {'; '.join(dropped)}.")
    return notes
