import contextlib
import os
import select
import signal
import socket
import sys

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from running import finish, start, strict_json

import jaxpoly as jp
from jaxpoly._lab.tuned import devices, estimate

TRIALS = 100_003
ON_CPU = os.environ | {"JAX_PLATFORMS": "cpu"}
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a terminal and signals")


def figures(rows):
    names = "bias2", "bias2_se", "variance", "variance_se", "median_mse"
    return [[row[name] for name in names] for row in rows]


def start_pair(first, second, **options):
    """Two processes on loopback. Given addresses turn cluster detection off."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        common = ["--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--num-processes", 2]
    return (
        start("biasvar", *common, "--process-id", 0, *first, env=ON_CPU, **options),
        start("biasvar", *common, "--process-id", 1, *second, env=ON_CPU),
    )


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


@pytest.mark.parametrize("sampler", ["adaptive", "plain"])
def test_three_devices_and_two_processes_give_the_figures_of_one(sampler):
    options = ["--trials", TRIALS, "--seed", 5, "--sampler", sampler, "--json"]
    three = start("biasvar", *options, env=ON_CPU | {"JAX_NUM_CPU_DEVICES": "3"})
    first, second = start_pair(options, options)
    expected = figures(jp.bias_variance(trials=TRIALS, seed=5, sampler=sampler).rows())
    for process, device in (three, "3 × cpu"), (first, "2 × cpu in 2 processes"):
        status, out, err = finish(process)
        assert (status, err, strict_json(out)["device"]) == (0, "", device)
        assert_allclose(figures(strict_json(out)["rows"]), expected, rtol=1e-9)
    assert finish(second) == (0, "", "")


def test_an_accelerators_chunks_give_the_same_figures(monkeypatch):
    expected = figures(jp.bias_variance(trials=TRIALS).rows())
    monkeypatch.setitem(devices.CHUNK_COST, "cpu", 2**23)
    assert_allclose(figures(jp.bias_variance(trials=TRIALS).rows()), expected, rtol=1e-9)


def test_processes_with_different_experiments_refuse():
    results = [finish(process) for process in start_pair(["--seed", 1], ["--seed", 2])]
    assert all(status and not out for status, out, _ in results)
    assert any("different experiments" in err for _, _, err in results)


@posix
@pytest.mark.parametrize("victim", [0, 1])
def test_killing_one_process_ends_the_other(victim):
    with terminal() as (screen, read_until):
        pair = start_pair(*[["--trials", "1e10"]] * 2, stderr=screen)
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
        process = start("biasvar", "--trials", "1e10", stderr=screen)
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

    def capture(*arguments):
        raise Captured(*arguments)

    monkeypatch.setattr(estimate.devices, "sample", capture)
    monkeypatch.setitem(devices.CHUNK_COST, "cpu", devices.CHUNK_COST["other"])
    with pytest.raises(Captured) as captured:
        jp.bias_variance(dtype=dtype, **options)
    plan, numbers, draws = captured.value.args
    kernel = devices.sharded(plan, jax.sharding.Mesh(jax.devices()[:1], ("device",)))
    with jax.enable_x64(dtype == "float64"):
        rows = np.zeros(1, "int32"), np.zeros((1, 16), "int32")
        text = jax.export.export(kernel, platforms=[platform])(numbers, draws, *rows).mlir_module()
    assert ("f64" in text) == (dtype == "float64") and "dot_general" not in text
