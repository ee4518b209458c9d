import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import compose, ensemble, model_selection, pipeline, preprocessing
from sklearn.linear_model import LinearRegression, RidgeCV

import jaxpoly as jp

rng = np.random.default_rng(0)
X = rng.uniform(size=(30, 3))
Y = X @ [1, 2, 3] + rng.normal(size=30)
LINE = {"line": LinearRegression()}
LABELLED = xr.DataArray(X, coords={"t": range(30), "feature": list("abc")})
POLARS = pl.DataFrame(X, schema=list("abc"))


def test_left_out_rows_give_what_all_possible_resamples_do():
    y = np.array([1.0, 2, 4, 8, 9])
    picks = np.array(list(itertools.product(range(5), repeat=5)))
    fits = y[picks].mean(1)
    unseen = [fits[(picks != row).all(1)] for row in range(5)]
    exact = {
        "bias2": np.mean(
            [(each.mean() - value) ** 2 for each, value in zip(unseen, y, strict=True)]
        ),
        "variance": np.mean([each.var() for each in unseen]),
        "train_mse": y[picks].var(1).mean(),
    }
    result = jp.bootstrap(np.arange(5), y, 0, trials=20_000)
    for name, value in exact.items():
        assert abs(getattr(result, name) - value) < 4 * getattr(result, f"{name}_se") < 0.04 * value
    assert_allclose(result.mse, result.bias2 + result.variance)
    assert np.isnan(result.noise) and "bias² + noise" in str(result) and not result.dropped


@pytest.mark.parametrize("test", [None, (X[:7] + 1, Y[:7])])
def test_several_features_reach_every_kind_of_model(test):
    with_constant = jp.learners.linear(
        lambda x: jp.features(x, 1).reshape(len(x), -1)[:, [0, 1, 3, 5]]
    )
    models = {"jax": with_constant, "sklearn": LinearRegression()}
    result = jp.bootstrap(pd.DataFrame(X), pd.Series(Y), models=models, test=test, trials=40)
    for figure in result.bias2, result.variance, result.train_mse, result.median_mse:
        assert_allclose(*figure)
    assert_array_equal(result.x, X if test is None else test[0])


def test_an_offset_a_column_or_a_gap_changes_nothing():
    expected = jp.bootstrap(X[:, 0], Y, 2)
    x, y = (
        np.r_[X[:, 0] + 2000, np.nan, 1],
        np.ma.array(np.r_[Y + 1e6, 0, 0], mask=np.r_[:32] == 31),
    )
    result = jp.bootstrap(x[:, None], y, 2)
    assert_allclose([result.bias2, result.variance], [expected.bias2, expected.variance], rtol=1e-7)
    assert "30 rows (2 more are incomplete)" in str(result)


def test_a_resample_with_too_few_distinct_x_is_dropped_and_counted():
    result = jp.bootstrap([0, 1, 2], [0, 1, 3], 1, test=([5], [0]))
    assert abs(result.dropped - 2000 / 9) < 4 * np.sqrt(2000 * 8 / 81) and result.status != ["ok"]


@pytest.mark.parametrize(
    "arguments, options, message",
    [
        ((X, Y), {}, "one feature"),
        ((X, Y), {"models": {"p": jp.learners.polynomial(1)}}, "'p'.*one feature"),
        ((X[:, 0], Y[1:]), {}, "shape"),
        (([1, 1, 2], [1, 2, 3]), {}, "5 unknowns"),
        (([np.nan], [1]), {}, "no complete row"),
        (([1, np.inf], [1, 2]), {}, "finite"),
        ((X[:, 0], Y), {"test": X}, "pair"),
        ((X[:, 0], Y), {"test": (X, Y)}, "features of x"),
        ((pd.Series(Y), pd.Series(Y)[::-1]), {}, "indexes"),
        ((pd.DataFrame(X), Y), {"test": (pd.DataFrame(X)[[2, 1, 0]], Y)}, "same order"),
        ((POLARS, Y), {"test": (POLARS["c", "b", "a"], Y)}, "same order"),
        ((LABELLED, Y), {"test": (LABELLED[:, ::-1], Y)}, "same order"),
        ((LABELLED, LABELLED[::-1, 0]), {"models": LINE}, "indexes"),
        ((LABELLED, xr.DataArray(Y, dims="site")), {"models": LINE}, "dimension"),
        ((pd.DataFrame({"site": ["u"] * 30}), Y), {}, "column 'site'"),
        ((1.7e9 + X[:, 0], Y), {"dtype": "float32"}, "x varies too little for float32"),
        ((X[:, 0], 1e7 + Y), {"dtype": "float32"}, "y varies too little for float32"),
    ],
)
def test_bad_data_names_its_cause(arguments, options, message):
    with pytest.raises(ValueError, match=message):
        jp.bootstrap(*arguments, **options)


def test_rows_are_found_by_their_dimension():
    y = LABELLED.sum("feature")
    assert jp.bootstrap(LABELLED.T, y, models=LINE, trials=8).mse < 1e-20


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("held_out", [False, True])
def test_an_estimator_gets_the_frame_with_its_names_and_text(library, held_out):
    x = library.DataFrame({"site": [None, *"uvw" * 20], "dose": np.arange(61.0)})
    y = np.arange(61.0) + 5 * (np.arange(61) % 3 == 1)
    encoder = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(), ["site"]), (preprocessing.StandardScaler(), ["dose"])
    )
    models = {"by name": pipeline.make_pipeline(encoder, LinearRegression())}
    result = jp.bootstrap(x, y, models=models, test=(x[:9], y[:9]) if held_out else None, trials=8)
    assert result.mse < 1e-15 and "60 rows of 2 features (1 more" in str(result)


def test_an_estimator_gets_the_frames_categories():
    x, y = pd.DataFrame({"kind": pd.Categorical(np.arange(600) % 12)}), np.arange(600) % 2
    stump = ensemble.HistGradientBoostingRegressor(max_iter=1, max_depth=1, learning_rate=1)
    assert jp.bootstrap(x, y, models={"stump": stump}, trials=2).mse < 1e-6


@pytest.mark.parametrize(
    "model",
    [
        model_selection.GridSearchCV(LinearRegression(), {"fit_intercept": [True, False]}),
        pipeline.make_pipeline(preprocessing.StandardScaler(), RidgeCV()),
        ensemble.GradientBoostingRegressor(n_iter_no_change=3),
        ensemble.HistGradientBoostingRegressor(early_stopping=True),
    ],
)
def test_repeated_rows_cannot_leak_into_a_models_own_validation(model):
    with pytest.raises(ValueError, match="'mine'.* repeated rows"):
        jp.bootstrap(X, Y, models={"mine": model})


def test_float32_gives_the_same_figures():
    single, double = (jp.bootstrap(X[:, 0], Y, 1, dtype=kind) for kind in ("float32", None))
    assert_allclose(single.mse, double.mse, 1e-4)
