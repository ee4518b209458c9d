import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxpoly as jp

X = np.linspace(1, 9, 14)
Y = np.log(X) + 0.01 * np.sin(7 * X)
DATES = np.datetime64("2024-03-01") + np.arange(14).astype("timedelta64[D]")

FITS = {
    "plain": lambda: jp.fit(X, Y, 3),
    "options": lambda: jp.fit(X, Y, [1, 3], sigma=X, ridge=0.1, absolute_sigma=True, robust=True),
    "one x": lambda: jp.fit(X, Y * np.arange(6.0).reshape(2, 3, 1), 2),
    "gaps": lambda: jp.fit(X, [Y, np.where(X > 3, Y, np.nan), Y * np.nan], 2, sigma=X),
    "dates": lambda: jp.fit(DATES, Y, 2).deriv(),
    "empty": lambda: jp.fit(X, np.zeros((0, 14)), 2),
}


def behaviour(fit):
    return fit(X), *fit.interval(X), fit.coef, fit.cov, fit.r_squared, fit.noise_sd(X), fit.dof


@pytest.mark.parametrize("name", FITS)
def test_a_saved_or_pickled_fit_is_the_same_to_the_bit(name, tmp_path):
    fit = FITS[name]()
    fit.save(tmp_path / "any.name")
    assert [path.name for path in tmp_path.iterdir()] == ["any.name"]
    for copy in jp.load(str(tmp_path / "any.name")), pickle.loads(pickle.dumps(fit)):
        assert str(copy) == str(fit)
        for found, expected in zip(behaviour(copy), behaviour(fit), strict=True):
            assert_array_equal(found, expected, strict=True)
    assert b"jaxpoly._" not in pickle.dumps(fit) + (tmp_path / "any.name").read_bytes()


def test_a_new_process_predicts_the_same_bits(tmp_path):
    (fit := FITS["gaps"]()).save(tmp_path / "fit")
    code = "import jaxpoly; print(jaxpoly.load('fit')([0.3, 7.7]).tobytes().hex())"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.strip() == fit([0.3, 7.7]).tobytes().hex()


def test_a_file_of_format_1_still_opens_whole():
    fit = jp.load(Path(__file__).parent / "format_1.npz")
    fresh = jp.fit(DATES, [Y, np.where(X > 3, 2 * Y, np.nan)], [0, 1, 3], sigma=X, robust=True)
    assert (fit.epoch, fit.powers, fit.robust, len(fit)) == (DATES[0], (0, 1, 3), True, 2)
    for found, expected in zip(behaviour(fit), behaviour(fresh), strict=True):
        assert_allclose(found, expected, 1e-7)


def test_a_cut_damaged_foreign_or_newer_file_gets_one_clear_error(tmp_path):
    jp.fit(X, Y, 2).save(path := tmp_path / "fit.npz")
    whole, arrays = path.read_bytes(), dict(np.load(path))
    start = whole.index(arrays["coef"].tobytes())
    damaged = whole[:start] + bytes(8) + whole[start + 8 :]
    for content in (
        damaged,
        b"x,y\n1,2\n",
        pickle.dumps([1]),
        *(whole[:n] for n in range(0, len(whole), 97)),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="fit.npz is not a saved jaxpoly fit"):
            jp.load(path)
    for change in {"header": "[]"}, {"nodes": np.ones(9)}, {"coef": np.array([print] * 3)}:
        np.savez(path, **arrays | change)
        with pytest.raises(ValueError, match="not a saved"):
            jp.load(path)
    np.savez(path, header=json.dumps({"format": "jaxpoly.Fit", "version": 3}))
    with pytest.raises(ValueError, match="version 3.*upgrade"):
        jp.load(path)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    jp.fit(X, Y, 2).save(path := tmp_path / "fit")
    before = path.read_bytes()

    def fill_the_disk(file, **arrays):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        jp.fit(X, Y, 3).save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def surfaces():
    x = {"t": DATES, "v": np.cos(X)}
    return jp.fit(x, Y, [(1, 1), (0, 0), (2, 0)], sigma=X, by=["b", "a"] * 7)


def test_surfaces_and_groups_open_whole_from_a_pickle_and_from_a_file_of_format_2():
    fresh, at = surfaces(), {"t": DATES, "v": 0.5}
    for fit in jp.load(Path(__file__).parent / "format_2.npz"), pickle.loads(pickle.dumps(fresh)):
        assert (fit.groups.tolist(), fit.terms, fit.epoch) == (["a", "b"], fresh.terms, fresh.epoch)
        assert_allclose(fit.cov, fresh.cov, 1e-9)
        assert_allclose(*(own.interval(at, kind="prediction") for own in (fit, fresh)), 1e-9)


def test_a_part_from_a_later_release_is_not_silently_left_out(tmp_path):
    surfaces().save(path := tmp_path / "fit.npz")
    np.savez(path, **dict(np.load(path)), seasons=np.ones(2))
    with pytest.raises(ValueError, match="newer.*seasons.*upgrade"):
        jp.load(path)
