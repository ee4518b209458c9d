import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from jaxpoly.sklearn import PolynomialRegressor

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-1, 1, (80, 3)), RNG.uniform(-1, 1, (5, 3))
Y = 1 + X[:, 0] * X[:, 1] - 2 * X[:, 0] ** 2 + 0.05 * RNG.normal(size=80)
WEIGHTS = RNG.integers(0, 4, 80)

DESIGNS = {
    "determined": X,
    "collinear": np.c_[X[:, :2], X[:, 0] - 2 * X[:, 1]],
    "binary": np.c_[X[:, :2], X[:, 2] > 0],
    "constant": np.c_[X[:, :2], np.full(80, 3.0)],
    "few rows": X[:9],
    "one feature with two values": np.sign(X[:, :1]) + 2,
}


@pytest.mark.parametrize("options", [{}, {"degree": 1}, {"degree": 2, "ridge": 0.1}])
def test_it_passes_scikit_learns_checks(options):
    results = check_estimator(PolynomialRegressor(**options), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize("ridge", [0.0, 0.5])
@pytest.mark.parametrize("design", DESIGNS)
def test_it_gives_what_scikit_learn_does_with_polynomial_features(design, ridge):
    x = DESIGNS[design]
    y, weights, new = Y[: len(x)], WEIGHTS[: len(x)], NEW[:, : x.shape[1]]
    features = PolynomialFeatures(3, include_bias=False).fit(x)
    peer = Ridge(ridge) if ridge else LinearRegression()
    peer.fit(features.transform(x), y, weights)
    model = PolynomialRegressor(3, ridge=ridge).fit(x, y, weights)
    assert_allclose([model.intercept_, *model.coef_], [peer.intercept_, *peer.coef_], atol=1e-10)
    assert_allclose(model.predict(new), peer.predict(features.transform(new)), atol=1e-9)
    assert model.powers_.tolist() == features.powers_.tolist()


@pytest.mark.parametrize("design", ["determined", "collinear", "binary", "constant"])
def test_terms_that_are_not_determined_do_not_hold_the_degree_down(design):
    assert PolynomialRegressor().fit(DESIGNS[design], Y).degree_ == 2
    assert PolynomialRegressor(max_degree=1).fit(DESIGNS[design], Y).degree_ <= 1


def test_a_repeated_raw_feature_changes_no_prediction():
    raw = X[:, :2] * [2e6, 40] + [8e6, 300]
    once, twice = (PolynomialRegressor(4).fit(x, Y).predict(x) for x in (raw, raw[:, [0, 1, 0]]))
    assert_allclose(twice, once, atol=1e-7)


def test_it_works_in_a_pipeline_and_a_grid_search_with_feature_names():
    table = pd.DataFrame(X, columns=["p", "T", "h"])
    pipeline = make_pipeline(StandardScaler(), PolynomialRegressor()).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {"polynomialregressor__degree": [1, 2, 5]}).fit(table, Y)
    model = search.best_estimator_[-1]
    assert model.degree_ == 2 and model.terms_[:5] == ("p", "T", "h", "p^2", "p T")
    limited = PolynomialRegressor({"p": 2, "T": 1, "h": 0}).fit(table, Y)
    assert limited.terms_ == ("p", "T", "p^2", "p T")
    assert_allclose(limited.fit_(table), limited.predict(table))


def test_importing_jaxpoly_does_not_import_scikit_learn():
    code = "import sys, jaxpoly; jaxpoly.fit([1, 2], [1, 2], 1); print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
