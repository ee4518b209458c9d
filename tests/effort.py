"""How hard XLA works for each test. Compiling takes most of the suite's time.

A test marked `real_compiler` gets the programs that users get: its subject is their rounding.
One marked `many_trials` gets light optimisation, which repays its cost. The rest get none.
"""

import enum
import os
from unittest import mock

import jax
from jax._src import compiler

from jaxpoly._runtime import compiling


class Effort(enum.IntEnum):
    NONE = 0  # the values of the first two are LLVM's levels of optimisation
    LIGHT = 1
    REAL = 2

    @classmethod
    def of(cls, test):
        if test.get_closest_marker("real_compiler"):
            return cls.REAL
        return cls.LIGHT if test.get_closest_marker("many_trials") else cls.NONE

    def options(self):
        if self is Effort.REAL:
            return {}
        options = {
            "xla_backend_optimization_level": self.value,
            "xla_cpu_parallel_codegen_split_count": 1,
        }
        if jax.__version_info__ < (0, 11):  # the older emitters are quicker, while they last
            options["xla_cpu_use_fusion_emitters"] = False
        return options

    def environment(self):
        """What to add to the environment of a subprocess."""
        flags = [f"--{name}={str(value).lower()}" for name, value in self.options().items()]
        return {"XLA_FLAGS": " ".join([os.environ.get("XLA_FLAGS", ""), *flags])}


class Compiler:
    """Sets the effort for one test at a time, as no public setting of JAX can."""

    def __init__(self):
        self.least = Effort.REAL  # of the programs that may be in a cache

    def working_with(self, effort):
        if effort is Effort.REAL and self.least < effort:
            jax.clear_caches()
            compiling._compile.cache_clear()
            self.least = effort

        def get_options(*args, real=compiler.get_compile_options, **named):
            if named["backend"].platform == "cpu":
                self.least = min(self.least, effort)
                given = named["env_options_overrides"] or {}
                named["env_options_overrides"] = given | effort.options()
            return real(*args, **named)

        return mock.patch.object(compiler, "get_compile_options", get_options)
