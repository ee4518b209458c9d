"""What arrays carry besides their numbers."""

import datetime
import decimal
import fractions
import pickle

import dask.array
import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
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
        dask.array.from_array(MASKED, 4),
        xr.DataArray(dask.array.from_array(MASKED, 4)),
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


HOLDERS = {
    "polars": lambda items, kind: pl.Series(items, dtype=getattr(pl, kind)),
    "polars frame": lambda items, kind: pl.Series(items, dtype=getattr(pl, kind)).to_frame(),
    "arrow": lambda items, kind: pa.chunked_array([items], kind.lower()),
    "arrow table": lambda items, kind: pa.table({"t": pa.array(items, kind.lower())}),
    "pandas frame": lambda items, kind: pd.DataFrame({"t": pd.array(items, kind)}),
    "list with NaN": lambda items, kind: [np.nan if item is None else item for item in items],
}


@pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)
@pytest.mark.parametrize("start, kind", [(1_700_000_000 * 10**9, "Int64"), (2**63, "UInt64")])
def test_large_integers_keep_their_digits_beside_a_null(hold, start, kind):
    x = hold([None if k == 2 else start + 300 * k for k in range(6)], kind)
    assert_allclose(jp.fit(x, LINE, 1, axis=0).coef[..., 1], 2 / 300)


@pytest.mark.parametrize("cov", [0.6 ** abs(X - X[:, None]), np.diag(1 + X), np.eye(6) + 0.5])
def test_a_covariance_matrix_is_not_taken_for_a_batch(cov):
    for function in jp.solve, jp.fit, jp.cross_validate:
        for y in LINE, [LINE] * 2, [LINE] * 6:
            with pytest.raises(ValueError, match="covariance"):
                function(X, y, 1, sigma=cov)
    with pytest.raises(ValueError, match="covariance"):
        jp.loss([1, 2], X, LINE, sigma=cov)
    assert np.isnan(jax.jit(lambda sigma: jp.solve(X, LINE, 1, sigma=sigma))(cov)).all()


@pytest.mark.parametrize(
    "sigma", [np.ones((6, 6)), 1 + abs(X - X[:, None]), np.where(np.eye(6), np.inf, 1)]
)
def test_a_square_batch_of_sigmas_is_still_a_batch(sigma):
    expected = [np.polyfit(X, np.sqrt(X), 1, w=1 / row)[::-1] for row in sigma]
    assert_allclose(jp.solve(X, np.sqrt(X), 1, sigma=sigma), expected)


def test_a_dict_is_not_a_list_of_powers():
    with pytest.raises(ValueError, match="whole number"):
        jp.solve(X, LINE, {0: 1.0, 1: None})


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


SPANS = pd.to_timedelta(12 * X, unit="h")


@pytest.mark.parametrize(
    "spans",
    [
        SPANS,
        SPANS.to_numpy("timedelta64[m]"),
        list(SPANS),
        [None, *SPANS[1:].to_pytimedelta()],
        pl.Series(list(SPANS.to_pytimedelta())),
    ],
)
def test_durations_are_days(spans):
    fit = pickle.loads(pickle.dumps(jp.fit(spans, LINE, 1)))
    assert_allclose(fit.coef, [1, 4])
    assert_allclose(
        [fit(datetime.timedelta(hours=36)), fit(1.5), fit.invert(29, between=(0, 9)).x], 7
    )
    assert jp.cross_validate(spans, LINE, 2).best == 1


def test_a_period_stands_for_its_start():
    months = pd.period_range("2024-01", periods=6, freq="M")
    days = [0, 31, 60, 91, 121, 152]
    for x in months, pd.Series(months), list(months):
        fit = jp.fit(x, days, 1)
        assert_allclose([fit(months[3]), fit("2024-04-01")], 91)


def test_a_fit_takes_only_its_own_kind_of_time():
    for made_on, asked in (X, SPANS), (TIMES, SPANS), (SPANS, TIMES):
        with pytest.raises(ValueError, match="made on"):
            jp.fit(made_on, LINE, 1)(asked)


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
        (xr.date_range("2024", periods=6, calendar="360_day"), LINE, {}, "360_day calendar"),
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
