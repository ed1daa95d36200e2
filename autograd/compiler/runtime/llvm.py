"""Turning LLVM IR into machine code for this CPU. The only module that touches llvmlite."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

from autograd.compiler.runtime.ir import Function, module


def _llvm() -> Any:
    try:
        from llvmlite import binding
    except (ImportError, OSError) as error:
        raise ImportError(f"compiling needs llvmlite (pip install llvmlite): {error}") from error
    return binding


class Code:
    """Machine code, which is freed along with this object."""

    def __init__(
        self, target: Target, functions: Sequence[Function], optimise: bool = True
    ) -> None:
        llvm = _llvm()
        # A context of its own, since a shared one never gives back its constants and types.
        context = llvm.create_context()
        parsed = llvm.parse_assembly(module(functions), context)
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            target.cpu, target.features, opt=2 if optimise else 0, jit=True
        )
        engine = llvm.create_mcjit_compiler(parsed, machine)
        weakref.finalize(self, _free, engine, context).atexit = False
        engine.finalize_object()
        self.addresses = {f.name: engine.get_function_address(f.name) for f in functions}


def _free(engine: Any, context: Any) -> None:
    engine.close()  # first, since its module lives in the context
    context.close()


# What AUTOGRAD_CPU may name: LLVM's name for such a CPU, and the feature that it needs.
_OLDER_CPUS = {"avx2": ("x86-64-v3", "avx2"), "baseline": ("x86-64", "sse2")}


class Target:
    """A kind of CPU, and the routines that all programs for it share.

    Attributes:
        width: The number of doubles in a vector register.
        registers: The number of vector registers.
    """

    def __init__(self, name: str) -> None:
        llvm = _llvm()
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        host = llvm.get_host_cpu_features()
        if not name:
            self.cpu, self.features = llvm.get_host_cpu_name(), host.flatten()
            self.width = 8 if host.get("avx512f") else 4 if host.get("avx") else 2
        elif name in _OLDER_CPUS and host.get(_OLDER_CPUS[name][1]):
            self.cpu, self.features = _OLDER_CPUS[name][0], ""
            self.width = 4 if name == "avx2" else 2
        else:
            raise ValueError(f"AUTOGRAD_CPU must be avx2 or baseline, and run here; got {name!r}")
        self.registers = 16 if host.get("sse2") and self.width < 8 else 32
        self._shared: dict[Hashable, Code] = {}
        self._lock = threading.RLock()

    def shared(self, key: Hashable, build: Callable[[], Function]) -> int:
        """The address of a routine that is compiled on first use, and kept."""
        with self._lock:
            if key not in self._shared:
                self._shared[key] = Code(self, [build()])
            return next(iter(self._shared[key].addresses.values()))


_target = cache(Target)
_lock = threading.Lock()


def current_target() -> Target:
    """This machine's CPU, or the older one that the environment variable AUTOGRAD_CPU names."""
    with _lock:
        return _target(os.environ.get("AUTOGRAD_CPU", ""))
