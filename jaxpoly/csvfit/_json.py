"""An analysis as one JSON object."""

import numpy as np

from jaxpoly._command import as_json
from jaxpoly._fitting.partial import centred_terms
from jaxpoly._fitting.selection import Comparison
from jaxpoly._runtime.dates import days_since
from jaxpoly._tables.table import Table
from jaxpoly.csvfit._analysis import Analysis, Group, Inversion
from jaxpoly.csvfit._report import as_iso, is_still_falling, x_units

FIT_KEYS = "degree", "coef", "stderr", "residual_sd", "dof", "r_squared", "chi2"


def as_object(analysis: Analysis) -> str:
    return as_json(_findings(analysis))


def groups_as_object(table: Table, groups: list[Group]) -> str:
    def findings(group: Group) -> dict[str, object]:
        if group.analysis:
            return _findings(group.analysis)
        return {**dict.fromkeys(FIT_KEYS), "error": group.error, **_reading(group.table)}

    return as_json(
        {**_reading(table), "groups": {group.label: findings(group) for group in groups}}
    )


def _findings(analysis: Analysis) -> dict[str, object]:
    table, fit = analysis.table, analysis.fit
    printed, units, terms = fit._equation(), x_units(table, fit), {}
    equation = printed._asdict() | {"coef": list(map(float, printed.coef))}
    if len(table.xs) > 1:
        terms = {"terms": fit.terms, "powers": fit.powers}
        equation["powers"] = centred_terms(fit.powers)[: len(printed.coef)]
    return {
        **{key: getattr(fit, key) for key in FIT_KEYS},
        **terms,
        "equation": equation,
        "x_unit": units if len(units) > 1 else units[0],
        **_reading(table),
        "outlier_lines": table.account.used[analysis.outliers],
        "residual_correlation": analysis.correlation,
        "lack_of_fit": analysis.lack_of_fit,
        "cv": analysis.comparison and _comparison(analysis.comparison),
        "still_falling": is_still_falling(analysis.comparison),
        "predictions": [prediction._asdict() for prediction in analysis.predictions],
        "inversions": [_inversion(inversion, fit.epoch) for inversion in analysis.inversions],
    }


def _reading(table: Table) -> dict[str, object]:
    """The columns that were read, and the account of the rows."""
    names, account = [x.name for x in table.xs], table.account
    columns = {"x": names if names[1:] else names[0], "y": table.y_name, "sigma": table.sigma_name}
    columns["by"] = table.grouping.name if table.grouping else None
    return {
        "columns": {role: name for role, name in columns.items() if name is not None},
        "header_line": table.header_line,
        "rows_used": len(account.used),
        "rows_skipped": len(account.skipped),
        "skipped_lines": account.skipped,
        "footer_lines": account.footer,
        "total_lines": account.totals,
        "comment_lines": account.comments,
        "left_out_lines": account.left_out,
    }


def _comparison(comparison: Comparison) -> dict[str, object]:
    validation, by_point, by_x = comparison
    return {
        "degrees": validation.degrees,
        "mse": validation.mse,
        "mse_se": validation.mse_se,
        "excess": by_point.excess,
        "excess_se": by_point.excess_se,
        "by_x": by_x and {"excess": by_x.excess, "excess_se": by_x.excess_se},
    }


def _inversion(inversion: Inversion, epoch: np.datetime64 | None) -> dict[str, object]:
    found = inversion.found._asdict()
    if epoch is None:
        return {"y": inversion.y, **found}
    days = {key: days_since(epoch, np.asarray(date)) for key, date in found.items()}
    return {"y": inversion.y, **days, "dates": {key: as_iso(date) for key, date in found.items()}}
