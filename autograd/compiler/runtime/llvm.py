"""Turning LLVM IR into machine code for this CPU. The only module that touches llvmlite."""

from __future__ import annotations

import ctypes
import os
import sys
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, TypeVar

from autograd.compiler.runtime.ir import Function, module
from autograd.core.lazy import fork_locks

Key = TypeVar("Key", bound=Hashable)
_MAX_LINES_TO_OPTIMISE = 2000  # for a group of routines; a lone kernel is always optimised


@cache
def _llvm() -> Any:
    with fork_locks[0]:
        try:
            from llvmlite import binding
        except (ImportError, OSError) as error:
            remedy = "Pyodide has none" if sys.platform == "emscripten" else "pip install llvmlite"
            raise ImportError(f"compiling needs llvmlite ({remedy}): {error}") from error
        # A fork waits until no thread is inside LLVM. This module has no lock of its own.
        fork_locks.append(binding.ffi.lib._lock)
    return binding


def _new_context() -> Any:
    llvm = _llvm()
    if llvm.llvm_version_info < (16,):
        # llvmlite 0.44 reads `ptr` only on request, and its global switch would reach numba too.
        return llvm.ContextRef(llvm.ffi.lib.LLVMPY_ContextCreate(True))
    return llvm.create_context()


def _link_to_ucrt(engine: Any, parsed: Any) -> None:
    """Call the C library that Python does. LLVM would find the less exact msvcrt.dll first."""
    for function in parsed.functions:
        if function.is_declaration and (found := getattr(ctypes.cdll.ucrtbase, function.name, 0)):
            engine.add_global_mapping(function, ctypes.cast(found, ctypes.c_void_p).value)


class Code:
    """Machine code, which is freed along with this object."""

    def __init__(
        self, target: Target, functions: Sequence[Function], optimise: bool = True
    ) -> None:
        llvm = _llvm()
        # Each Code has its own context, because a shared one never frees its constants and types.
        context = _new_context()
        parsed = llvm.parse_assembly(module(functions), context)
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            target.cpu, target.features, opt=2 if optimise else 0, jit=True
        )
        engine = llvm.create_mcjit_compiler(parsed, machine)
        weakref.finalize(self, _free, engine, context).atexit = False
        if sys.platform == "win32":
            _link_to_ucrt(engine, parsed)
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
        self._groups: dict[bool, dict[Hashable, tuple[Code, list[int]]]] = {False: {}, True: {}}

    def shared(self, key: Hashable, build: Callable[[], Function], optimise: bool = True) -> int:
        """The address of a routine that is compiled on first use, and kept."""
        return self.shared_groups([key], lambda *_: [build()], optimise)[0]

    def shared_groups(
        self, keys: Sequence[Key], build: Callable[[Key, str], list[Function]], optimise: bool
    ) -> list[int]:
        """The addresses of each key's routines, which are named after a prefix.

        Those that are new are compiled in one go, which is several times quicker than one by one.
        Without optimising, it takes a quarter of the time.
        """
        groups = self._groups[optimise]
        new = {key: build(key, f"r{i}") for i, key in enumerate(keys) if key not in groups}
        by_optimise: dict[bool, list[Key]] = {}
        for key, group in new.items():
            is_short = sum(len(function.lines) for function in group) < _MAX_LINES_TO_OPTIMISE
            by_optimise.setdefault(optimise and (is_short or len(group) == 1), []).append(key)
        for is_optimised, batch in by_optimise.items():
            code = Code(self, [function for key in batch for function in new[key]], is_optimised)
            for key in batch:  # if two threads compiled the same key, both use the first result
                groups.setdefault(key, (code, [code.addresses[f.name] for f in new[key]]))
        return [address for key in keys for address in groups[key][1]]


class CompilingIsOff(ImportError):
    """It is an ImportError so that code that copes without llvmlite also copes with this."""


_targets: dict[str, Target] = {}


def current_target() -> Target:
    """This machine's CPU, or the older one that the environment variable AUTOGRAD_CPU names."""
    if os.environ.get("AUTOGRAD_COMPILE") == "0":
        raise CompilingIsOff("AUTOGRAD_COMPILE=0 turns compiling off")
    name = os.environ.get("AUTOGRAD_CPU", "")
    return _targets.get(name) or _targets.setdefault(name, Target(name))
