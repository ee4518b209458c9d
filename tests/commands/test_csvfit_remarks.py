"""The outliers and the correlation that csvfit remarks on."""

import numpy as np
import pytest
import statsmodels.api as sm

from jaxpoly._tables.table import Predictor, Table
from jaxpoly.csvfit._analysis import analyse
from jaxpoly.csvfit._options import parse


def analysed(x, y, *options, sigma=None):
    column = Predictor("x", np.array(x, float), 0, None)
    table = Table([column], np.array(y, float), sigma, "y", None, None, None, None)
    return analyse(table, parse(["-", *options]))


def line(rows=20):
    x = np.arange(float(rows))
    return x, 1 + 2 * x + np.random.default_rng(0).normal(0, 0.5, rows)


@pytest.mark.parametrize("options", [(), ("--degree", "1"), ("--robust",)])
@pytest.mark.parametrize("rows", [10, 20, 3000])
@pytest.mark.parametrize(
    "slips",
    [
        {4: (0, 30)},
        {-1: (0, -1e5)},
        {7: (1e4, 0)},
        {4: (0, 30), 5: (0, 30)},
        {-2: (0, -40), -1: (0, -40)},
        {2: (1e4, 0), 3: (1e4, 0)},
    ],
    ids=["in y", "at the end", "in x", "neighbours", "two at the end", "two in x"],
)
def test_bad_rows_are_named_and_no_others(slips, rows, options):
    x, y = line(rows)
    for row, (in_x, in_y) in slips.items():
        x[row] += in_x
        y[row] += in_y
    analysis = analysed(x, y, *options)
    assert analysis.outliers.tolist() == sorted(row % rows for row in slips)


def test_with_robust_an_outlier_does_not_decide_the_degree():
    x, y = line()
    y[10] = 2000
    plain, robust = analysed(x, y), analysed(x, y, "--robust")
    without = analysed(np.delete(x, 10), np.delete(y, 10)).fit
    assert plain.fit.degree == 0 < plain.clean_degree == robust.fit.degree == without.degree
    assert robust.fit(x) == pytest.approx(1 + 2 * x, abs=1)


def test_a_row_within_its_own_error_bar_is_no_outlier():
    (x, y), sigma = line(), np.full(20, 0.5)
    y[5], sigma[5] = y[5] + 30, 30
    assert not analysed(x, y, sigma=sigma).outliers.size


@pytest.mark.parametrize("decimals", [0, 3, 16])
def test_exact_or_rounded_data_get_no_remark(decimals):
    x = np.arange(40.0)
    analysis = analysed(x, (1 + x / 17 + x**2 / 9).round(decimals))
    assert not analysis.outliers.size and analysis.correlation is None


def test_wandering_noise_is_called_correlated():
    rng = np.random.default_rng(0)
    x, noise = np.arange(200.0), np.convolve(rng.normal(size=203), np.ones(4), "valid")
    order = rng.permutation(200)
    assert analysed(x[order], (x + noise)[order]).correlation == pytest.approx(0.75, abs=0.15)


def test_replicates_sorted_by_y_are_not_called_correlated():
    x = np.repeat(np.arange(10.0), 30)
    y = x + np.sort(np.random.default_rng(0).normal(size=(10, 30))).ravel()
    assert analysed(x, y).correlation is None


def test_at_most_one_clean_file_in_twenty_gets_a_remark():
    rng, remarks = np.random.default_rng(0), []
    for rows in [5, 8, 12, 20, 50, 300] * 35:
        x = rng.uniform(-1, 1, rows)
        curve = np.polyval(rng.normal(0, 3, rng.integers(1, 5)), x)
        analysis = analysed(x, curve + rng.normal(0, 0.5, rows))
        remarks.append(analysis.outliers.size > 0 or analysis.correlation is not None)
    assert np.mean(remarks) <= 0.05


def standards(bend, sigma=0.02):
    x = np.repeat([0, 1, 2, 5, 10, 20.0], 3)
    return x, x - bend * x * x + sigma * np.random.default_rng(0).normal(size=18)


def test_replicates_on_a_bend_show_that_the_curve_does_not_fit():
    x, y = standards(0.004, sigma := np.tile([0.02, 0.03, 0.04], 6))
    analysis = analysed(x, y, "--degree", "1", sigma=sigma)
    line, means = (
        sm.WLS(y, design, sigma**-2).fit()
        for design in (np.c_[x**0, x], 1.0 * (x[:, None] == np.unique(x)))
    )
    assert not analysis.outliers.size
    assert analysis.lack_of_fit == pytest.approx(means.compare_f_test(line)[1], rel=1e-6, abs=0)
    assert analysed(x, y, "--degree", "2", sigma=sigma).lack_of_fit is None


@pytest.mark.parametrize("bend, degree", [(0, "1"), (0.004, "1"), (0.004, "2")])
def test_a_replicate_that_its_fellows_contradict_is_still_an_outlier(bend, degree):
    x, y = standards(bend)
    y[16] += 9
    assert analysed(x, y, "--degree", degree).outliers.tolist() == [16]
