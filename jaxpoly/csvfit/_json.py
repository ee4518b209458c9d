"""An analysis as one JSON object."""

import numpy as np

from jaxpoly._command import as_json
from jaxpoly._fitting.selection import Comparison
from jaxpoly._runtime.dates import days_since
from jaxpoly._text.equation import equation
from jaxpoly.csvfit._analysis import Analysis, Inversion
from jaxpoly.csvfit._report import as_iso, is_still_falling, x_unit

FIT_KEYS = "degree", "coef", "stderr", "residual_sd", "dof", "r_squared", "chi2"


def as_object(analysis: Analysis) -> str:
    table, fit, account = analysis.table, analysis.fit, analysis.table.account
    printed = equation(fit)
    return as_json(
        {
            **{key: getattr(fit, key) for key in FIT_KEYS},
            "equation": printed._asdict() | {"coef": list(map(float, printed.coef))},
            "columns": dict(zip(("x", "y", "sigma"), table.names, strict=False)),
            "header_line": table.header_line,
            "x_unit": x_unit(analysis),
            "rows_used": len(account.used),
            "rows_skipped": len(account.skipped),
            "skipped_lines": account.skipped,
            "footer_lines": account.footer,
            "total_lines": account.totals,
            "comment_lines": account.comments,
            "left_out_lines": account.left_out,
            "outlier_lines": account.used[analysis.outliers],
            "residual_correlation": analysis.correlation,
            "lack_of_fit": analysis.lack_of_fit,
            "cv": analysis.comparison and _comparison(analysis.comparison),
            "still_falling": is_still_falling(analysis.comparison),
            "predictions": [prediction._asdict() for prediction in analysis.predictions],
            "inversions": [_inversion(inversion, fit.epoch) for inversion in analysis.inversions],
        }
    )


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
