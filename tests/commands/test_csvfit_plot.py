"""The figure of a fit."""

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.dates import date2num
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import jaxpoly as jp

X = np.arange(8.0)
Y, SIGMA = 1 + 2 * X + np.sin(5 * X), 0.5 + X / 4


def drawn(axes, kind):
    return [collection for collection in axes.collections if isinstance(collection, kind)]


def test_error_bars_and_weighted_residuals_are_drawn():
    top, residuals = jp.plot.fit(jp.fit(X, Y, 1, sigma=SIGMA), X, Y, sigma=SIGMA).axes
    bars = np.array(drawn(top, LineCollection)[0].get_segments())
    assert_allclose(bars[:, :, 1], np.c_[Y - SIGMA, Y + SIGMA])
    expected = (Y - np.polyval(np.polyfit(X, Y, 1, w=1 / SIGMA), X)) / SIGMA
    assert_allclose(drawn(residuals, PathCollection)[0].get_offsets()[:, 1], expected)


def test_the_bands_are_opaque_and_lie_under_the_data():
    figure = jp.plot.fit(jp.fit(X, Y, 1), list(X), list(Y), jp.cross_validate(X, Y, 2), ("a", "b"))
    (dots,), bands = drawn(figure.axes[0], PathCollection), drawn(figure.axes[0], PolyCollection)
    assert len(figure.axes) == 3 and len(bands) == 2
    assert all(band.zorder < dots.zorder and band.get_facecolor()[0, 3] == 1 for band in bands)


def test_dates_are_drawn_as_dates_in_the_callers_axes():
    dates, figure = np.datetime64("2024-03-01") + X.astype("m8[D]"), Figure()
    axes = figure.subplots()
    assert jp.plot.fit(jp.fit(dates, Y, 1), dates, Y, ax=axes) is figure
    assert_allclose(drawn(axes, PathCollection)[0].get_offsets()[:, 0], date2num(dates), 1e-12)
    assert_allclose(date2num(axes.lines[0].get_xdata()[[0, -1]]), date2num(dates[[0, -1]]), 1e-12)


def test_a_batch_or_unequal_series_are_refused():
    with pytest.raises(ValueError, match="one fit"):
        jp.plot.fit(jp.fit(X, [Y, Y], 1), X, Y)
    with pytest.raises(ValueError, match="one series"):
        jp.plot.fit(jp.fit(X, Y, 1), X, Y[:3])
