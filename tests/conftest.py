import gc
import os
from pathlib import Path

import hypothesis
import jax
import pytest
from effort import Compiler, Effort

hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("quick")
jax.config.update("jax_numpy_rank_promotion", "raise")
jax.config.update("jax_numpy_dtype_promotion", "strict")
jax.config.update("jax_traceback_in_locations_limit", 0)  # only a profiler would read them
gc.set_threshold(100_000, 50, 100)  # tracing makes many objects, and little garbage

COMPILER = Compiler()


def pytest_configure(config):
    config.addinivalue_line("markers", "real_compiler: compile as for users; see effort.py")
    config.addinivalue_line("markers", "many_trials: compile with light optimisation")


def pytest_collection_modifyitems(items):
    """The best programs are compiled first, and serve the later tests too."""
    items.sort(key=Effort.of, reverse=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    with COMPILER.working_with(Effort.of(item)):
        return (yield)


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
