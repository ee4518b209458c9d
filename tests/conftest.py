import gc
import os
from pathlib import Path

import hypothesis
import jax
import pytest

from jaxpoly._runtime import compiling

os.environ["MPLBACKEND"] = "agg"  # so that no test needs a screen
hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("quick")
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")
jax.config.update("jax_traceback_in_locations_limit", 0)  # only a profiler would read them
gc.set_threshold(100_000, 50, 100)  # tracing makes many objects, and little garbage


def pytest_configure(config):
    config.addinivalue_line("markers", "real_compiler: its subject is rounding, or it runs long")


def is_optimised(test):
    return test.get_closest_marker("real_compiler") is not None


def pytest_collection_modifyitems(items):
    """Optimised programs are compiled first, so that no test finds a lesser one in a cache."""
    items.sort(key=is_optimised, reverse=True)


def pytest_runtest_setup(item):
    """Compiling takes most of the suite's time, and is quicker without optimisation."""
    jax.config.update("jax_disable_most_optimizations", not is_optimised(item))


@pytest.fixture
def compile_at_once(monkeypatch):
    """A large NumPy batch takes the compiled route on its first call, as on its hundredth."""
    monkeypatch.setattr(compiling, "WORTH_COMPILING", 0)


@pytest.fixture(params=["first call", "repeated"])
def either_route(request):
    """Run a test on large NumPy batches both ways."""
    if request.param == "repeated":
        request.getfixturevalue("compile_at_once")


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def reference():
    """The folder of third-party data, which is not part of this repository."""
    folder = os.environ.get("JAXPOLY_REFERENCE")
    if not folder:
        pytest.skip("JAXPOLY_REFERENCE does not name the folder of third-party reference data")
    return Path(folder)


@pytest.fixture
def compilations():
    """A list that grows whenever XLA compiles something."""
    seen = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            seen.append(duration)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)
