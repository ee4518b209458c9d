"""What an engine finds out: the figures of a `Decomposition`, which documents them."""

from typing import NamedTuple

import numpy as np

SAMPLE_CURVES = 20  # single fits that a result shows, for each row


class Findings(NamedTuple):
    """A row is a degree or a model."""

    bias2: np.ndarray  # (rows,), as are the fields down to `points_needed`
    bias2_se: np.ndarray
    variance: np.ndarray
    variance_se: np.ndarray
    noise: np.ndarray
    mse: np.ndarray
    mse_se: np.ndarray
    median_mse: np.ndarray
    train_mse: np.ndarray
    train_mse_se: np.ndarray
    dropped: np.ndarray
    status: np.ndarray
    points_needed: np.ndarray
    x: np.ndarray
    truth: np.ndarray  # (x,)
    mean_curve: np.ndarray  # (rows, x), as are the next two
    bias2_curve: np.ndarray
    variance_curve: np.ndarray
    sample_curves: np.ndarray  # (rows, fits, x)
    device: str
