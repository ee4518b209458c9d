"""What arrays carry besides their numbers."""

import datetime
import decimal
import fractions

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import jaxpoly as jp

X = np.arange(6.0)
LINE = 1 + 2 * X
MASKED = np.ma.masked_equal([1, 3, -9999, 7, 9, 11], -9999)


class FileVariable:  # as a netCDF variable
    def __array__(self, dtype=None, copy=None):
        return MASKED


class Quantity(np.ndarray):  # as astropy's
    unit = "cm"


@pytest.mark.parametrize(
    "y",
    [
        MASKED,
        FileVariable(),
        [MASKED, MASKED],
        ([MASKED, LINE], [FileVariable(), list(LINE)]),
        list(MASKED),
        [1, 3, None, 7, 9, 11],
        [1, 3, pd.NA, decimal.Decimal(7), fractions.Fraction(9), 11],
        pd.Series([1, 3, None, 7, 9, 11], dtype="Int64"),
        pd.DataFrame({"a": [1, 3, None, 7, 9, 11], "b": LINE}).astype("Float64").T,
        pd.Series(LINE, dtype="category"),
    ],
)
def test_gaps_survive_however_they_arrive(y):
    coef = jp.solve(X, y, 1)
    assert_allclose(coef, np.broadcast_to([1, 2], coef.shape))
    assert_allclose(jp.loss([1, 2], X, y), 0)


def test_nanoseconds_keep_their_digits_beside_a_gap():
    stamps = np.ma.array(1_700_000_000_000_000_000 + 100 * np.arange(6), mask=X == 2)
    for x in stamps, stamps.tolist(), pd.array(stamps.tolist(), "Int64"):
        assert_allclose(jp.fit(x, LINE, 1)(x), np.where(X == 2, np.nan, LINE))


def test_named_dimensions_decide_the_axis():
    slopes = np.arange(36.0).reshape(6, 6)
    cube = xr.DataArray(X[:, None, None] * slopes, dims=("t", "lat", "lon"), coords={"t": X})
    sigma = xr.DataArray(1 + slopes, dims=("lon", "t"))
    own_x = (cube.t + 0 * cube).transpose("lon", "lat", "t")
    for x, options in (
        (cube.t, {}),
        (cube.t, {"sigma": sigma}),
        (X, {"axis": "t"}),
        (X, {"axis": 0}),
        (own_x, {"axis": "t"}),
    ):
        assert_allclose(jp.solve(x, cube, 1, **options)[..., 1], slopes, atol=1e-12)
    assert jp.cross_validate(cube.t, cube, 2).best.shape == (6, 6)


def test_an_axis_moves_the_points_and_nothing_else():
    table = pd.DataFrame({"unit": LINE, "b": -X}, index=X)
    for x in X, table.index, table.index.to_series(), X[:, None]:
        fits = jp.fit(x, table, 1, sigma=1 + X, axis=0)
        assert_allclose(fits.coef, [[1, 2], [0, -1]], atol=1e-12)
        assert len(fits) == len(list(fits)) == 2 and fits[0]
    cube = np.random.default_rng(0).normal(size=(2, 6, 3))
    assert_allclose(jp.solve(X, cube, 1, axis=1), jp.solve(X, cube.swapaxes(1, 2), 1))
    assert_allclose(jp.solve(X, cube, 1, axis=-2), jp.solve(X, cube, 1, axis=1))


TIMES = pd.date_range("2024-03-01 06:00", periods=6, freq="12h")


@pytest.mark.parametrize(
    "dates",
    [
        TIMES,
        TIMES.to_numpy("datetime64[h]"),
        pd.Series(TIMES.as_unit("ns")),
        list(TIMES),
        list(TIMES.to_pydatetime()),
        TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        pd.Series(TIMES.tz_localize("UTC").tz_convert("America/Lima")),
        list(TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo").to_pydatetime()),
        [*TIMES[:3], None, pd.NaT, TIMES[5]],
        xr.DataArray(TIMES.to_numpy(), dims="time"),
    ],
)
def test_dates_are_days_since_the_first_midnight(dates):
    fit = jp.fit(dates, LINE, 1)
    assert_allclose(fit.coef, [0, 4], atol=1e-12)
    assert jp.cross_validate(dates, LINE, 2).best == 1
    for later in (
        datetime.date(2024, 3, 11),
        pd.Timestamp("2024-03-11 01:00+01:00"),
        "2024-03-11",
        10,
    ):
        assert_allclose(fit(later), 40)


def test_dates_centuries_apart_do_not_overflow():
    years = np.array(["1700", "1900", "2200"], "datetime64[ns]")
    days = [
        (datetime.date(year, 1, 1) - datetime.date(1700, 1, 1)).days for year in (1700, 1900, 2200)
    ]
    assert_allclose(jp.fit(years, days, 1).coef, [0, 1], atol=1e-9)


SQUARE = pd.DataFrame(np.ones((6, 6)), columns=list("abcdef"))
SITES = xr.DataArray(np.ones((6, 6)), dims=("t", "site"), coords={"t": X})


@pytest.mark.parametrize(
    "x, y, options, message",
    [
        (pd.Series(X), pd.Series(LINE)[::-1], {}, "index"),
        (X, pd.Series(LINE), {"sigma": pd.Series(1 + X, index=X + 1)}, "index"),
        (SQUARE.index, SQUARE, {}, "axis=0"),
        (SQUARE.a, SQUARE, {}, "axis=0"),
        (SITES.t[::-1], SITES, {}, "index"),
        (SITES.t.rename(t="other"), SITES, {}, "dimension"),
        (X, SITES, {"axis": "time"}, "dimension"),
        (X, LINE, {"axis": "t"}, "named"),
        (X, LINE, {"axis": 1}, "out of range"),
        (X, np.ones((6, 2)), {}, "axis"),
        (X, LINE.view(Quantity), {}, "unit"),
        (X, [LINE.view(Quantity)], {}, "unit"),
        (X[:, None], LINE[:, None], {"ridge": 1e-9}, "flatten"),
        (X, TIMES, {}, "dates"),
        ([datetime.time(1)] * 6, LINE, {}, "unit of time"),
        (X, [[1, 2], [3]], {}, "differ in length"),
        (X, {"a": 1}, {}, "real numbers"),
        (X, (v for v in LINE), {}, "real numbers"),
        (X, pd.Series(list("abcdef")), {}, "real numbers"),
        (X, [1j, None] * 3, {}, "real numbers"),
        (X, None, {}, "arrays of points"),
        (X, LINE, {"robust": "no"}, "True or False"),
        (X, LINE, {"ridge": None}, "ridge"),
    ],
)
def test_what_cannot_be_trusted_is_refused_with_its_cure(x, y, options, message):
    with pytest.raises(ValueError, match=message):
        jp.fit(x, y, 1, **options)


def test_new_x_is_held_to_the_same_standard():
    fit = jp.fit(X, LINE, 1)
    for x, message in (X.view(Quantity), "unit"), (TIMES, "made on numbers"), ("a", "real numbers"):
        with pytest.raises(ValueError, match=message):
            fit(x)
    with pytest.raises(ValueError, match="dates"):
        jp.solve(TIMES, LINE, 1)
