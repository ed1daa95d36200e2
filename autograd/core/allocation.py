"""Making an instance without calling `__init__`, and in as little memory as Python allows."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from types import MethodType
from typing import TypeVar

Instance = TypeVar("Instance")

_TAKES_ARGS_AND_KEYWORDS = 3  # This is METH_VARARGS | METH_KEYWORDS in Python's C API.


class _PyMethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def allocator(cls: type[Instance]) -> Callable[[], Instance]:
    """A function that does what `object.__new__(cls)` does.

    In CPython 3.11 and 3.12, `object.__new__` also allocates 16 bytes or more for the contents of
    the instance's `__dict__`, which few nodes ever use. `PyType_GenericNew`, with which built-in
    types make their instances, leaves that until an attribute is set.
    """
    if sys.implementation.name != "cpython" or sys.version_info[:2] not in ((3, 11), (3, 12)):
        return MethodType(object.__new__, cls)
    # A call through ctypes would take longer than an op, so this makes a built-in function of it.
    api = ctypes.pythonapi
    address = ctypes.cast(api["PyType_GenericNew"], ctypes.c_void_p)
    definition = _PyMethodDef(b"allocate", address, _TAKES_ARGS_AND_KEYWORDS, None)
    api["Py_IncRef"](ctypes.py_object(definition))  # It must outlive the function, even at exit.
    new_function = api["PyCFunction_NewEx"]
    new_function.restype = ctypes.py_object
    return new_function(ctypes.byref(definition), ctypes.py_object(cls), None)
