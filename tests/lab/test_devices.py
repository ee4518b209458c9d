import contextlib
import functools
import os
import select
import signal
import socket
import subprocess
import sys
import tracemalloc
from pathlib import Path
from subprocess import PIPE, Popen

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from running import finish, start, strict_json

import jaxpoly as jp
from jaxpoly._lab.experiment import checked
from jaxpoly._lab.polynomial import blocks
from jaxpoly._runtime import devices, forks, processes
from jaxpoly._runtime.compiling import numpy_rules

pytestmark = pytest.mark.real_compiler

TRIALS = 100_003
ON_CPU = os.environ | {"JAX_PLATFORMS": "cpu"}
IMPATIENT = """\
import runpy, jaxpoly.biasvar._cluster as cluster
cluster.HEARTBEAT_SECONDS = 3
runpy.run_module("jaxpoly.biasvar", run_name="__main__")"""
ONLY_ON_THE_CPU = """
import jax.numpy as jnp, numpy as np, jaxpoly as jp
from jaxpoly.biasvar.__main__ import main
from jaxpoly._runtime import compiling

class Mean:
    def fit(self, x, y): self.level = y.mean()
    def predict(self, x): return np.full(len(x), self.level)

main(["--design", "grid", "--noise", "0.1"])
jp.bias_variance(lambda x: jnp.sin(x), design="grid")
assert jp.bias_variance(models={"mean": Mean()}, trials=40).device == "cpu"
jp.bootstrap(np.arange(9), np.arange(9), models={"mean": Mean()}, trials=40)
compiling.WORTH_COMPILING = 0
jp.solve(*np.random.default_rng(0).random((2, 10_000, 5)), 1)
"""
ENDLESS = ["--trials", "1e10", "--degrees", 0, "--points", 40, "--sampler", "plain"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal and signals")


def figures(rows):
    names = "bias2", "bias2_se", "variance", "variance_se", "median_mse"
    return [[row[name] for name in names] for row in rows]


def start_pair(options, **pipes):
    """Two processes on loopback. Given addresses turn cluster detection off."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        common = ["--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--num-processes", "2"]
    words = [sys.executable, "-c", IMPATIENT, *common, *map(str, options), "--process-id"]
    usual = {"stdout": PIPE, "stderr": PIPE, "encoding": "utf-8", "env": ON_CPU}
    return Popen([*words, "0"], **usual | pipes), Popen([*words, "1"], **usual)


@contextlib.contextmanager
def terminal():
    """A terminal to write to, and a function that reads from it until some text shows."""
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 100))

    def read_until(text):
        seen = b""
        while text not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)
        return seen

    try:
        yield theirs, read_until
    finally:
        os.close(ours)
        os.close(theirs)


def test_three_devices_and_two_processes_give_the_figures_of_one():
    options = ["--trials", TRIALS, "--seed", 5, "--json", "--sampler"]
    three = start("biasvar", *options, "adaptive", env=ON_CPU | {"JAX_NUM_CPU_DEVICES": "3"})
    first, second = start_pair([*options, "plain"])
    runs = (three, "adaptive", "3 × cpu"), (first, "plain", "2 × cpu in 2 processes")
    for process, sampler, device in runs:
        expected = figures(jp.bias_variance(trials=TRIALS, seed=5, sampler=sampler).rows())
        status, out, err = finish(process)
        assert (status, err, strict_json(out)["device"]) == (0, "", device)
        assert_allclose(figures(strict_json(out)["rows"]), expected, rtol=1e-9)
    assert finish(second) == (0, "", "")


@pytest.mark.parametrize("sampler", ["adaptive", "plain"])
def test_the_number_of_workers_changes_no_figure(monkeypatch, sampler):
    expected = figures(jp.bias_variance(trials=TRIALS, sampler=sampler).rows())
    monkeypatch.setattr(devices, "cores", lambda: 7)
    assert_allclose(
        figures(jp.bias_variance(trials=TRIALS, sampler=sampler).rows()), expected, 1e-9
    )


@pytest.mark.parametrize("length", [128, 2**13])
def test_the_length_of_a_block_changes_no_figure(monkeypatch, length):
    """As on an accelerator."""
    expected = jp.bias_variance(trials=TRIALS)
    monkeypatch.setattr(blocks, "block_length", lambda *_: length)
    result = jp.bias_variance(trials=TRIALS)
    assert_allclose(figures(result.rows()), figures(expected.rows()), rtol=1e-9)
    assert_allclose(result.sample_curves, expected.sample_curves, atol=1e-9)
    assert result.status.tolist() == expected.status.tolist()


def test_a_block_of_the_largest_datasets_fits_in_a_quarter_of_the_memory():
    setup = checked("x", range(41), points=10_000)
    datasets = blocks.block_length(blocks.cost(setup), setup.trials, 0)
    assert datasets * 10_000 * 41 * 8 * 4 < 2**29  # four copies of the basis


@pytest.mark.parametrize("trials, accelerators", [(100_000, 1), (100_000, 4), (3000, 8)])
def test_every_accelerator_gets_a_block_and_little_of_it_is_wasted(trials, accelerators):
    length = blocks.block_length(blocks.cost(checked("x")), trials, accelerators)
    assert accelerators <= trials / length < 2 * accelerators


def test_simulated_accelerators_give_the_same_figures_and_get_shared_data_once():
    words = [sys.executable, Path(__file__).with_name("on_accelerators.py")]
    env = ON_CPU | {"JAX_NUM_CPU_DEVICES": "3", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    done = subprocess.run(words, capture_output=True, text=True, env=env, timeout=200)
    assert done.returncode == 0, done.stderr[-2000:]


def test_work_on_the_cpu_leaves_the_accelerator_alone():
    """JAX's own backend cannot start here, so any use of it would fail."""
    env = os.environ | {"JAX_PLATFORMS": "absent", "JAX_DISABLE_MOST_OPTIMIZATIONS": "1"}
    words = [sys.executable, "-c", ONLY_ON_THE_CPU]
    done = subprocess.run(words, capture_output=True, text=True, env=env, timeout=200)
    assert done.returncode == 0, done.stderr[-2000:]


@pytest.mark.parametrize("design", [{"points": 12}, {"design": np.linspace(0, 5, 12)}])
def test_sample_curves_give_way_to_the_memory_and_change_no_figure(monkeypatch, design):
    whole = jp.bias_variance(noise=0.1, trials=100, **design)
    monkeypatch.setattr("jaxpoly._lab.result.MOST_VALUES", 1000)
    short = jp.bias_variance(noise=0.1, trials=100, **design)
    assert short.sample_curves.shape == (2, 0, 501)
    assert_allclose([short.mse, short.median_mse], [whole.mse, whole.median_mse])
    assert_allclose(short.mean_curve, whole.mean_curve)
    assert jp.plot.fits(short).axes


def test_a_million_test_points_take_little_more_memory_than_the_result():
    test_x = np.linspace(0, 5, 10**6)
    jp.bias_variance(trials=100)
    tracemalloc.start()
    result = jp.bias_variance(trials=100, test_x=test_x)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert result.sample_curves.shape == (2, 20, 10**6) and peak < 1.1 * kept


def test_strict_settings_and_a_transfer_guard_change_nothing():
    options = {
        "target": lambda x: jax.numpy.arange(3) @ x ** np.arange(3),
        "degrees": 0,
        "points": 1,
    }
    strict = jax.numpy_dtype_promotion("strict"), jax.numpy_rank_promotion("raise")
    with strict[0], strict[1], jax.transfer_guard("disallow"):
        result = jp.bias_variance(**options, domain=(0, 1))
    assert_allclose([result.bias2, result.variance], [[139 / 180]] * 2, rtol=1e-4)


def test_a_forked_child_says_at_once_why_it_cannot_sample(monkeypatch):
    monkeypatch.setattr(forks, "_orphaned", True)
    with pytest.raises(RuntimeError, match="spawn"):
        jp.bias_variance()
    assert jp.bias_variance(design="grid").status.tolist() == ["exact"] * 2


def test_processes_with_different_experiments_refuse(monkeypatch):
    sent = []

    def gather(arrays):
        """The other process sends what this one sent first."""
        sent.append(arrays)
        return [sent[0], arrays] if arrays[0].shape == (32,) else [arrays]

    monkeypatch.setattr(processes, "count", lambda: 2)
    monkeypatch.setattr(processes, "gather", gather)
    for _ in range(2):
        jp.bias_variance(seed=1, trials=100)
    with pytest.raises(ValueError, match="different experiments"):
        jp.bias_variance(seed=2, trials=100)


@posix
@pytest.mark.parametrize("victim", [0, 1])
def test_killing_one_process_ends_the_other(victim):
    with terminal() as (screen, read_until):
        pair = start_pair(ENDLESS, stderr=screen)
        try:
            read_until(b"datasets")
            pair[victim].kill()
            status, out, err = finish(pair[1 - victim], timeout=30)
            assert status and not out and (err or read_until(b"Terminating"))
        finally:
            finish(pair[victim])


@posix
def test_a_long_run_shows_progress_and_stops_at_ctrl_c():
    with terminal() as (screen, read_until):
        # A shell's background job ignores Ctrl-C, and its children would inherit that.
        inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
        process = start("biasvar", *ENDLESS, stderr=screen)
        signal.signal(signal.SIGINT, inherited)
        try:
            read_until(b"datasets")
            process.send_signal(signal.SIGINT)
            assert b"Traceback" not in read_until(b"interrupted")
        finally:
            status = finish(process, timeout=10)[0]
        assert status == 130


@pytest.mark.parametrize("platform, dtype", [("cuda", "float64"), ("tpu", "float32")])
@pytest.mark.parametrize("options", [{}, {"sampler": "plain"}, {"noise": 0.1, "ridge": 0.1}])
def test_the_kernel_lowers_for_accelerators(monkeypatch, platform, dtype, options):
    class Captured(Exception):
        pass

    def capture(function, static, args, **_):
        raise Captured(functools.partial(function, *static), args)

    monkeypatch.setattr(devices, "platform", lambda: "gpu")
    monkeypatch.setattr(devices, "program", capture)
    with pytest.raises(Captured) as captured:
        jp.bias_variance(dtype=dtype, **options)
    kernel, args = captured.value.args
    with jax.enable_x64(dtype == "float64"), numpy_rules():
        # That check is for programs that are stored, and this one is only lowered.
        unchecked = [jax.export.DisabledSafetyCheck.custom_call("LayoutConstraint")]
        lower = jax.export.export(jax.jit(kernel), platforms=[platform], disabled_checks=unchecked)
        exported = lower(*args)
    text = exported.mlir_module()
    assert ("f64" in text) == (dtype == "float64")
    assert all("HIGHEST" in line for line in text.splitlines() if "hlo.dot_general" in line)
