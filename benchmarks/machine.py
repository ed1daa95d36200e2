"""The hardware and software that a run was made on, and the most arithmetic that it can do."""

from __future__ import annotations

import ctypes
import os
import platform
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from llvmlite import binding as llvm

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_CHAINS = 12  # enough independent sums to hide an FMA's latency, and few enough for 16 registers
_TURNS = 5_000_000


def vector_width() -> int:
    """The number of doubles in a vector register."""
    features = llvm.get_host_cpu_features()
    return 8 if features.get("avx512f") else 4 if features.get("avx") else 2


def _fma_loop(width: int) -> str:
    vector, chains = f"<{width} x double>", range(_CHAINS)
    fma = f"{vector} @llvm.fmuladd.v{width}f64"
    lines = [
        f"declare {fma}({vector}, {vector}, {vector})",
        "define void @spin(ptr %memory, i64 %turns) {",
        "entry:",
        f"%x = load {vector}, ptr %memory, align 8",
        *(f"%start{i} = load volatile {vector}, ptr %memory, align 8" for i in chains),
        "br label %loop",
        "loop:",
        "%turn = phi i64 [0, %entry], [%next, %loop]",
        *(f"%sum{i} = phi {vector} [%start{i}, %entry], [%new{i}, %loop]" for i in chains),
        *(f"%new{i} = call {fma}({vector} %x, {vector} %x, {vector} %sum{i})" for i in chains),
        "%next = add i64 %turn, 1",
        "%more = icmp slt i64 %next, %turns",
        "br i1 %more, label %loop, label %done",
        "done:",
        *(f"store volatile {vector} %new{i}, ptr %memory, align 8" for i in chains),
        "ret void",
        "}",
    ]
    return "\n".join(lines)


@cache
def fma_peak(threads: int) -> float:
    """The float64 operations a second that this many threads reach with nothing but FMAs."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), jit=True
    )
    width = vector_width()
    with llvm.create_mcjit_compiler(llvm.parse_assembly(_fma_loop(width)), machine) as engine:
        engine.finalize_object()
        signature = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
        spin = signature(engine.get_function_address("spin"))

        def work(_: int) -> None:
            spin((ctypes.c_double * width)(*[0.5] * width), _TURNS)

        times = []
        with ThreadPoolExecutor(threads) as pool:
            for _ in range(20):
                began = time.perf_counter()
                list(pool.map(work, range(threads)))
                times.append(time.perf_counter() - began)
    return threads * _TURNS * _CHAINS * width * 2 / min(times)


def describe() -> str:
    """The processor, its peak and the versions of every library, as a paragraph."""
    processor = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    versions = [f"Python {platform.python_version()}"]
    for package in ("numpy", "llvmlite", "jax", "torch", "casadi", "micrograd"):
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    return (
        f"{processor} ({llvm.get_host_cpu_name()}), {CORES} cores, {64 * vector_width()}-bit "
        f"vectors, {platform.system()}. Measured float64 FMA peak: {fma_peak(1) / 1e9:.0f} GFLOP/s "
        f"on one core, {fma_peak(CORES) / 1e9:.0f} on all.\n{', '.join(versions)}."
    )
