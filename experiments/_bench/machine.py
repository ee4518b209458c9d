"""What the benchmark runs on, and how to hold it to AVX2."""

import os
import platform
from pathlib import Path

import jax
import joblib
import numpy as np

# Each library reads its own setting when it is imported.
AVX2_ONLY = {
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ARROW_USER_SIMD_LEVEL": "AVX2",
}


def is_held() -> bool:
    return AVX2_ONLY.items() <= os.environ.items()


def description() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in (a.partition(":") for a in lines)}
    flags = fields.get("flags", fields.get("Features", "")).split()
    widths = {"avx512f": "512 bits (AVX-512)", "avx2": "256 bits (AVX2)", "asimd": "128 bits"}
    width = next((text for flag, text in widths.items() if flag in flags), "unknown width")
    name = fields.get("model name", platform.processor() or platform.machine())
    family = f", family {fields['cpu family']}" if "cpu family" in fields else ""
    return (
        f"{name}{family}, {joblib.cpu_count()} cores, vectors of {width}"
        f"{', held to AVX2' if is_held() else ''}; JAX on {jax.devices()[0].device_kind}; "
        f"jax {jax.__version__}, NumPy {np.__version__}"
    )
