"""Standard errors from independent replicates, by the jackknife.

A figure such as bias² is no plain average, so it is worked out again without each replicate, and
the scatter of the results gives its error (Efron and Stein, Annals of Statistics 9, 1981).
"""

import numpy as np


def with_each_left_out(sums: np.ndarray) -> np.ndarray:
    """From sums `(replicates, ...)`: their total, then the total without each in turn.

    Pass only replicates that hold datasets. With a single one, there is just the total.
    """
    whole = sums.sum(0, keepdims=True)
    return np.concatenate([whole, whole - sums]) if len(sums) > 1 else whole


def jackknife(estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A figure and its standard error, from its value for each total of `with_each_left_out`.

    The error is NaN if there was a single replicate.
    """
    value, others = estimates[0], estimates[1:]
    if not len(others):
        return value, np.full(np.shape(value), np.nan)
    # `hypot` never squares, so figures of any size keep their errors.
    scatter = np.hypot.reduce(others - others.mean(0), axis=0)
    return value, scatter * np.sqrt(1 - 1 / len(others))
