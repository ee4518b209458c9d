import contextlib
import io
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from running import assert_refused, finish, start, strict_json

import jaxpoly as jp
from jaxpoly.csvfit._main import main

EXAMPLE = Path(__file__).parents[2] / "examples/thermistor.csv"
AUTO_MSE = [
    *(24.23151351792923, 19.24821312448968, 19.334984064029047, 19.424430310430235),
    *(19.033213854704076, 18.978643658225398, 18.833045065318224, 18.961150712053104),
    *(19.068629981460145, 19.490932299329405),
]


@pytest.fixture
def run(capsys):
    def call(*arguments):
        main(list(map(str, arguments)))
        out = capsys.readouterr().out
        return strict_json(out) if "--json" in arguments else out

    return call


@pytest.fixture
def save(tmp_path):
    def write(header, *columns):
        rows = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
        (path := tmp_path / "data.csv").write_text("\n".join([header, *rows]), "utf-8")
        return path

    return write


@pytest.mark.parametrize("name", ["Auto.csv", "Auto.data"])
def test_the_cars_choose_degree_two(run, reference, name):
    result = run(reference / "tables" / name, "--x", "Horsepower", "--y", "mpg", "--json")
    assert_allclose(result["cv"]["mse"][1:], AUTO_MSE, rtol=1e-10)
    assert (result["degree"], result["rows_used"], result["rows_skipped"]) == (2, 392, 5)
    assert result["skipped_lines"] == [34, 128, 332, 338, 356]


def test_the_other_reference_tables_fit(run, reference):
    files = list(reference.glob("tables/calibration*"))
    coefs = [run(file, "--degree", 2, "--json")["coef"] for file in files]
    assert_allclose(coefs, [[1.1770833333333324, 1.592261904761908, 2.172619047619048]] * 5)
    co2 = run(reference / "tables/co2_annmean_mlo.csv", "--x", "year", "--y", "mean", "--json")
    assert co2["rows_skipped"] == 0 and co2["residual_sd"] < 1


def test_weights_and_predictions_agree_with_statsmodels(run, save):
    x, y = 1 + np.random.default_rng(0).random((2, 12))
    x.sort()
    sigma = x**2
    options = "--sigma", "s", "--degree", 2, "--no-intercept", "--predict", "-1e0", "--json"
    result = run(save("x,s,y", x, sigma, y), *options)
    peer = sm.WLS(y, np.c_[x, x**2], weights=sigma**-2).fit()
    assert_allclose([result["coef"][1:], result["stderr"][1:]], [peer.params, peer.bse])
    assert_allclose([result["r_squared"], result["chi2"]], [peer.rsquared, peer.ssr])
    bounds = peer.get_prediction([[-1, 1]], weights=sigma[0] ** -2).conf_int(obs=True)
    assert_allclose([[p["lower"], p["upper"]] for p in result["predictions"]], bounds)
    assert result["predictions"][0]["outside"]
    assert result["cv"] is None


def test_absolute_error_bars_set_the_prediction_interval_along_x(run, save):
    x = np.arange(1.0, 41)
    options = "--sigma", "s", "--absolute-sigma", "--degree", 1, "--json"
    result = run(save("x,y,s", x, 2 * x, x / 10), *options, "--predict", 2, "--predict", 39)
    cov = np.polyfit(x, 2 * x, 1, w=10 / x, cov="unscaled")[1]
    for row in result["predictions"]:
        variance = np.array([row["x"], 1]) @ cov @ [row["x"], 1] + (row["x"] / 10) ** 2
        assert row["upper"] - row["y"] == pytest.approx(1.96 * variance**0.5, rel=0.1)
        assert not row["outside"]


def test_chosen_powers_need_only_as_many_rows(run, save):
    x = np.log([32650.0, 10000, 3603])
    result = run(save("x,y", x, 1e-3 + 2e-4 * x + 9e-8 * x**3), "--powers", 0, 1, 3, "--json")
    assert_allclose(result["coef"], [1e-3, 2e-4, 0, 9e-8], rtol=1e-8)


def test_a_robust_fit_agrees_with_statsmodels_and_names_the_outliers_line(run, save):
    x = np.arange(30.0)
    y = 1 + 2 * x + np.random.default_rng(0).normal(size=30) + 500 * (x == 11)
    path = save("# made up\nx,y", x, y)
    result = run(path, "--robust", "--degree", 1, "--json")
    assert_allclose(result["coef"], sm.RLM(y, sm.add_constant(x)).fit().params, rtol=1e-5)
    assert result["outlier_lines"] == [14] and "give --skip 14" in run(path)
    assert run(path, "--skip", 14, "--json")["left_out_lines"] == [14]


def test_an_inversion_ends_where_the_prediction_band_crosses_y(run):
    (found,) = run(EXAMPLE, "--invert", 1.5, "--json")["inversions"]
    places = [found[key] for key in ("lower", "x", "upper")]
    lower, middle, upper = run(EXAMPLE, "--predict", *places, "--json")["predictions"]
    assert_allclose([found["y"], lower["upper"], middle["y"], upper["lower"]], 1.5)


def test_two_crossings_need_a_range(run, save):
    path = save("x,y", range(-5, 6), np.arange(-5, 6) ** 2)
    with pytest.raises(ValueError, match="-2, 2.* --between LOW HIGH"):
        run(path, "--invert", 4)
    (found,) = run(path, "--invert", 4, "--between", -5, 0, "--json")["inversions"]
    assert found["x"] == pytest.approx(-2)


def test_a_fit_on_dates_is_saved_and_inverted_as_one(run, save, tmp_path):
    k = np.arange(10)
    path = save("day,y", np.datetime64("2024-03-01") + k.astype("m8[D]"), 2 * k)
    result = run(path, "--save", tmp_path / "fit.npz", "--invert", 5, "--json")
    assert jp.load(tmp_path / "fit.npz")(np.datetime64("2024-04-01")) == pytest.approx(62)
    (found,) = result["inversions"]
    assert found["x"] == pytest.approx(2.5) and found["dates"]["x"] == "2024-03-03T12:00:00"
    assert "2024-03-03T12:00:00" in run(path, "--invert", 5)


def test_the_data_are_never_overwritten(run, save, tmp_path):
    before = (path := save("x,y", [0, 1, 2], [1, 3, 4])).read_bytes()
    (link := tmp_path / "link.png").symlink_to(path)
    for option, target in ("--save", path), ("--save", link), ("--plot", link):
        with pytest.raises(ValueError, match="would overwrite"):
            run(path, option, target)
    assert path.read_bytes() == before


def test_nanoseconds_keep_their_digits(run, save):
    start = 1_700_000_000_000_000_000
    path = save("t,y", [start + 100 * k for k in range(8)], range(8))
    result = run(path, "--predict", start + 250, "--json")
    assert result["predictions"][0]["y"] == pytest.approx(2.5) and str(start) in result["x_unit"]


def test_the_table_shows_the_rule_that_chose_the_degree(run):
    result, text = run(EXAMPLE, "--json"), run(EXAMPLE)
    within = np.less_equal(result["cv"]["excess"], result["cv"]["excess_se"])
    assert result["degree"] == within.argmax()
    assert "excess over the least" in text and "R² = 0.99" in text


def test_a_run_compiles_nothing(run, compilations):
    run(EXAMPLE, "--robust", "--predict", 37, "--invert", 1.5)
    assert not compilations


def test_timestamps_print_centred_and_dates_name_their_unit(run, save):
    k = np.arange(20)
    assert "where u = (t - 1750000600) / 100" in run(save("t,y", 1_750_000_000 + 60 * k, k**3))
    text = run(save("day,y", 20240101 + k, 2 * k), "--predict", "2024-02-01")
    assert "days since 2024-01-01" in text and text.splitlines()[-1].split()[1] == "62"


def test_it_says_when_the_error_is_still_falling(run, save):
    x = np.linspace(0, 1, 50)
    assert "still falling" in run(save("x,y", x, np.exp(x)), "--max-degree", 3)
    assert "still falling" not in run(save("x,y", x, x**3), "--max-degree", 3)


def test_no_freedom_left_gives_nulls(run, save):
    result = run(save("x,y", [0, 1], [1, 3]), "--degree", 1, "--predict", 2, "--json")
    assert result["stderr"] == [None, None] and result["predictions"][0]["lower"] is None


def test_names_are_text_in_the_plot(run, save, tmp_path):
    run(save(r"$\bad{$,cost $ in $", range(9), np.arange(9) % 4), "--plot", tmp_path / "fit.svg")
    assert r"$\bad{$" in (tmp_path / "fit.svg").read_text()


def test_standard_input_reads_as_the_file_does(run):
    status, out, err = finish(start("csvfit", "-", "--json"), EXAMPLE.read_text("utf-8"))
    assert (status, err) == (0, "") and strict_json(out) == run(EXAMPLE, "--json")


@pytest.mark.parametrize(
    "content, message", [(None, "cannot read"), (b"", "empty"), (b"\0\x81" * 99, "UTF-8")]
)
def test_an_absent_empty_or_binary_file_exits_2_with_one_line(tmp_path, content, message):
    if content is not None:
        (tmp_path / "data").write_bytes(content)
    assert_refused(start("csvfit", tmp_path / "data"), message)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--x", "volts"], "no column 'volts'.*temperature"),
        (["--degree", "-1"], "--degree must be 0 or more"),
        (["--degree", "60"], "needs 61 points"),
        (["--degree", "1", "--max-degree", "2"], "not allowed"),
        (["--y", "1", "--y", "2"], "--y is given twice"),
        (["--absolute-sigma"], "give --sigma"),
        (["--powers", "0", "1", "--no-intercept"], "intercept"),
        (["--invert", "50"], "never equals 50"),
        (["--skip", "9-3"], "not a line"),
        (["--header", "99"], "not in the file"),
        (["--encoding", "latin-99"], "unknown"),
        (["--predict", "warm"], "not a number"),
        (["--x", "1", "--y", "2", "--sigma", "1"], "line 3: sigma"),
    ],
)
def test_mistakes_are_named(run, arguments, message):
    with pytest.raises(ValueError, match=message):
        run(EXAMPLE, *arguments)


def test_the_command_runs_inside_a_program_that_has_redirected_its_output(monkeypatch):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["csvfit", *map(str, arguments)])
        with contextlib.redirect_stdout(io.StringIO()) as out:
            runpy.run_module("jaxpoly.csvfit", run_name="__main__")
        return out.getvalue()

    assert strict_json(command(EXAMPLE, "--json"))["rows_used"] > 30
    with pytest.raises(SystemExit, match="2"):
        command(EXAMPLE, "--x", "nothing")


def test_a_curve_that_misses_its_replicates_is_remarked_on(run, save):
    x = np.repeat([0, 1, 2, 5, 10, 20.0], 2)
    path = save("x,y", x, x - 0.004 * x * x + np.tile([-0.01, 0.01], 6))
    text = run(path, "--degree", 1)
    assert "The curve does not fit" in text and "utlier" not in text
    assert run(path, "--degree", 1, "--json")["lack_of_fit"] < 1e-6


def test_several_variables_give_the_librarys_fit_and_predictions(run, save, tmp_path):
    p, t, noise = np.random.default_rng(0).uniform(1, 2, (3, 60))
    y, saved = p * t - p**2 + 0.01 * noise + (np.arange(60) == 9), tmp_path / "fit"
    options = [save("p,T,y", p, t, y), "--x", "p", "--x", "T", "--robust", "--save", saved]
    found = run(*options, "--predict", "1.5,3", "T=3,p=1.5", "--json")
    fit, point = jp.fit({"p": p, "T": t}, y, 2, robust=True), {"p": 1.5, "T": 3}
    assert (found["terms"], found["outlier_lines"]) == (list(fit.terms), [11])
    assert_allclose([found["coef"], jp.load(saved).coef], [fit.coef] * 2, 1e-9)
    assert_allclose([row["y"] for row in found["predictions"]], fit(point), 1e-9)
    assert "p T" in run(*options, "--plot", tmp_path / "fit.png")


@pytest.mark.parametrize("variables", [["--x", "x"], ["--x", "x", "--x", "z"]])
def test_each_group_is_fitted_as_its_own_file_would_be(run, save, tmp_path, variables):
    x, z, noise = np.random.default_rng(0).uniform(1, 2, (3, 61))
    site = np.array(["NA", "east"] * 30 + ["lone"])
    y, options = x + 3 * x**2 * (site == "east") + 0.01 * noise, [*variables, "--y", "y", "--json"]
    outputs = "--save", tmp_path / "fit", "--plot", tmp_path / "fit.png"
    found = run(save("site,x,z,y", site, x, z, y), *options, "--by", "site", *outputs)["groups"]
    fits = jp.load(tmp_path / "fit")
    assert list(found) == fits.groups.tolist() == ["NA", "east", "lone"]
    assert fits.ok.tolist() == [True, True, False] and "there are 1" in found["lone"]["error"]
    for label in "NA", "east":
        columns = (values[site == label] for values in (x, z, y))
        alone = run(save("x,z,y", *columns), *options, "--save", tmp_path / "alone")
        assert found[label] == alone
        at = {"x": 1.2, "z": 1.7} if "z" in variables else 1.2
        slopes = (fit.deriv(wrt="x") for fit in (fits[label], jp.load(tmp_path / "alone")))
        assert_allclose(*(slope.interval(at) for slope in slopes), 1e-10)
