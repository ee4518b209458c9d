import tracemalloc

import jax
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxpoly as jp

RNG = np.random.default_rng(0)
SIZES = {"north": 300, "east": 9, "few": 2, "south": 14, "west": 270}
BY = RNG.permutation(np.repeat(list(SIZES), list(SIZES.values())))
X, T, NOISE = RNG.uniform(1, 3, (3, len(BY)))
Y = np.where(NOISE > 2.9, np.nan, X**2 + T * (BY == "west") + 0.1 * NOISE)


@pytest.mark.parametrize("options", [{}, {"ridge": [0, 0, 1]}, {"robust": True}])
def test_each_group_gets_what_it_would_alone(options):
    sigma = X * NOISE**0.1
    fits = jp.fit(X, Y, 2, sigma=sigma, by=BY, **options)
    assert fits.groups.tolist() == sorted(SIZES)
    assert fits.ok.tolist() == [True, "ridge" in options, True, True, True]
    for label in "north", "east", "south", "west":
        own = label == BY
        alone = jp.fit(X[own], Y[own], 2, sigma=sigma[own], **options)
        assert_allclose(fits[label].coef, alone.coef, 1e-8)
        bands = (fit.interval([1.1, 2.5], kind="prediction") for fit in (fits[label], alone))
        assert_allclose(*bands, 1e-8)


def test_groups_lead_a_batch_of_y_in_several_variables():
    x, own = {"x": X, "T": T}, BY == "south"
    alone = {name: values[own] for name, values in x.items()}
    fits = jp.fit(x, np.c_[Y, -Y], 1, by=BY, axis=0)
    assert fits.coef.shape == (5, 2, 3)
    assert_allclose(fits.coef[3, 1], -jp.solve(alone, Y[own], 1), 1e-11)
    assert_array_equal(fits.at(T=2).deriv().groups, fits.groups)
    assert fits[::-2, 0].groups.tolist() == ["west", "north", "east"]
    assert fits[0].groups is None
    found, expected = jp.cross_validate(x, Y, 2, by=BY), jp.cross_validate(alone, Y[own], 2)
    assert_allclose(found.mse[3], expected.mse, 1e-9)
    assert found.best[3] == expected.best and found.degrees.tolist() == [0, 1, 2]


DAYS = np.array(["2020-01-02", "2020-01-01", "NaT"], "M8[D]")


@pytest.mark.parametrize(
    "by, expected",
    [
        (["b", "a", None], ["a", "b"]),
        (["b", "a", np.nan], ["a", "b"]),
        ([10, 9, None], [9, 10]),
        (np.array([0.5, -1, np.nan]), [-1, 0.5]),
        (np.ma.masked_equal([3, 2, 1], 1), [2, 3]),
        (pd.Series(["b", "a", None]), ["a", "b"]),
        (pd.Series([2, 1, None], dtype="Int64"), [1, 2]),
        (pd.Series(pd.Categorical(["b", "a", None], ["z", "b", "a"])), ["a", "b"]),
        (pd.cut(pd.Series([15, 5, 99]), [2, 10, 20]), ["(2, 10]", "(10, 20]"]),
        (pl.Series(["b", "a", None]), ["a", "b"]),
        (DAYS, DAYS[1::-1]),
    ],
)
def test_labels_are_sorted_and_a_row_without_one_is_a_gap(by, expected):
    fits = jp.fit([0, 0, 0], [5, 7, 99], 0, by=by)
    assert_array_equal(fits.groups, expected)
    assert fits.coef.tolist() == [[7], [5]]


def test_one_huge_group_among_many_small_ones_does_not_multiply_the_memory():
    by = np.r_[np.zeros(100_000, int), np.repeat(np.arange(1, 5001), 4)]
    x = np.random.default_rng(1).random(len(by))
    tracemalloc.start()
    fits = jp.fit(x, by * x, 1, by=by)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(fits.coef[:, 1], fits.groups, 1e-9)
    assert peak < 100 * x.nbytes  # padding every group would take 4,000 times


def test_groups_work_under_jit_and_grad(x64):
    fits = jax.jit(lambda y: jp.fit(X, y, 1, by=BY))(Y)
    assert_allclose(fits.coef, jp.fit(X, Y, 1, by=BY).coef, 1e-11)
    assert fits.groups.tolist() == sorted(SIZES)
    slope = jax.grad(lambda y: jp.fit(X, y, 0, by=BY).coef[0, 0])(Y)
    counts = (BY == "east") & ~np.isnan(Y)
    assert_allclose(slope, counts / counts.sum(), atol=1e-14)
    with pytest.raises(ValueError, match="by sets a shape"):
        jax.jit(lambda by: jp.fit(X, Y, 1, by=by))(np.arange(len(X)))


@pytest.mark.parametrize(
    "by, message",
    [
        ([1, 2], "y has 3 points but by has 2"),
        ("site", "pass the column itself"),
        (np.ones((3, 2)), "one label for each point"),
        ([None] * 3, "every label in by is missing"),
        (["a", 1, 1], "cannot be sorted, as they are int and str"),
        (pd.Series([1, 1, 2], [2, 1, 0]), "index of y differs from that of by"),
    ],
)
def test_bad_labels_are_refused(by, message):
    with pytest.raises(ValueError, match=message):
        jp.fit([0, 1, 2], pd.Series([1, 2, 3]), 0, by=by)
