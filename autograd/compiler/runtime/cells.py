"""Reading and writing many of Python's numbers in place, as one array.

The kernels run with the GIL held. They check each object's type before they touch its memory.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from itertools import groupby
from types import CellType, MemberDescriptorType
from typing import Any

import numpy as np

from autograd.compiler.runtime.frames import FAILED, Workspace
from autograd.compiler.runtime.ir import DOUBLE, INT, Reg
from autograd.compiler.runtime.llvm import current_target
from autograd.compiler.runtime.steps import Ints, StepFunction, Steps, python_api
from autograd.parameter import Parameter

_HEAD = object.__basicsize__ // 8  # An object's header ends with its type.
# CPython's list ends with these three words: length, items, capacity.
LENGTH = list.__basicsize__ // 8 - 3
ITEMS = LENGTH + 1

# How a number is held. A row is: this, the owner, its type, a key or an offset, and one more word.
_BARE, _SLOT, _LIST, _DICT = range(4)
_ROW = 5
FEW = 100  # Python is quick enough for fewer places, and spares compiling the kernels.
_PAGES = {"_data": "_page", "grad": "_grad_page"}


def offset_of(cls: type, name: str) -> int | None:
    """Where an instance keeps this slot, in words. None if the name is no slot."""
    if cls is CellType:
        return _HEAD
    member = getattr(cls, name, None)
    if type(member) is not MemberDescriptorType:
        return None
    # The descriptor's fourth word points to a PyMemberDef, whose third is the offset.
    definition = ctypes.c_size_t.from_address(id(member) + 8 * (_HEAD + 3)).value
    return ctypes.c_size_t.from_address(definition + 16).value // 8


def _rows(owners: Sequence[Any], keys: Sequence[Any]) -> Any:
    """The table, but for its last column; or None, if native code cannot reach some place."""
    table, start = np.zeros((len(owners), _ROW), np.int64), 0
    table[:, 1] = np.fromiter(map(id, owners), np.int64, len(owners))
    names = [key if type(key) is str else None for key in keys]
    for (kind, name), group in groupby(zip(map(type, owners), names)):
        span = slice(start, start := start + len(list(group)))
        if kind is list:
            how, where = _LIST, keys[span]
        elif issubclass(kind, dict):
            how, where = _DICT, list(map(id, keys[span]))
        elif name in _PAGES and getattr(kind, name, None) is getattr(Parameter, name):
            pages = [(getattr(each, _PAGES[name]), each._index) for each in owners[span]]
            how, where = _BARE, [page.buffer_info()[0] + 8 * index for page, index in pages]
        elif offset := offset_of(kind, str(name)):
            how, where = _SLOT, [offset]
        else:
            return None
        table[span, 0], table[span, 2], table[span, 3] = how, id(kind), where
    return table


class Cells:
    """The places `owners[i][keys[i]]`, or `getattr(owners[i], keys[i])`.

    Args:
        extras: For reading, the type that each number must have, or None for any int or float.
            For writing, a constant to store, or None for a new float.

    Attributes:
        is_native: Whether native code can reach them all. If not, each method fails.
    """

    def __init__(self, owners: Sequence[Any], keys: Sequence[Any], extras: Sequence[Any] = ()):
        rows, self._count = _rows(owners, keys), len(owners)
        self.is_native = rows is not None
        table = np.zeros((self._count, _ROW), np.int64) if rows is None else rows
        if extras:
            table[:, 4] = [0 if extra is None else id(extra) for extra in extras]
        self._steps = Steps(current_target(), self._count)
        self._steps.kept.append((owners, keys, extras))
        self._table = self._steps.table(table), table.size
        self._idle: dict[str, list[tuple[Any, Callable[[], bool]]]] = {}

    def _take(self, job: str) -> tuple[Any, Callable[[], bool]]:
        """An array, and the call that uses it. Each thread that is at work needs its own."""
        try:
            return self._idle[job].pop()
        except (KeyError, IndexError):
            self._idle.setdefault(job, [])
        steps, workspace = self._steps, Workspace(2 * self._count)
        program = []
        if job != "write":
            program.append(steps.kernel(_read, *self._table, self._count * (job == "add")))
        if job != "read":
            program.append(steps.kernel(_write, *self._table, self._count * (job == "add")))
        return workspace.uniform[: self._count], steps.bind(program, workspace, hold_gil=True)

    def read(self) -> Any:
        """A new array of the numbers; or None, if a place holds anything else."""
        numbers, call = held = self._take("read")
        found = numbers.copy() if self.is_native and call() else None
        self._idle["read"].append(held)
        return found

    def write(self, numbers: Any, job: str = "write") -> bool:
        """Store these. It is false if a place has gone, and then only some may have been stored."""
        view, call = held = self._take(job)
        view[:] = numbers
        is_done = self.is_native and call()
        self._idle[job].append(held)
        return is_done

    def add(self, numbers: Any) -> bool:
        """Add each of these but the zeros. If it is false, nothing has been added."""
        return self.write(numbers, "add")


def _require(fn: StepFunction, condition: Reg) -> None:
    with fn.when(~condition):
        fn.call_block[FAILED] = 1
        fn.ret()


def _locate(fn: StepFunction, row: Reg, cell: Reg) -> None:
    """Put the address of a slot, of a list's item or of a bare double in `cell`."""
    owner = row.pointer(1)
    _require(fn, owner[_HEAD - 1].equals(row[2]))
    cell[0] = row[3]
    with fn.when(row[0].equals(_SLOT)):
        cell.store(owner + row[3])
    with fn.when(row[0].equals(_LIST)):
        _require(fn, row[3] < owner[LENGTH])
        cell.store(owner.pointer(ITEMS) + row[3])


def _read(fn: StepFunction, table: Ints, words: Reg, start: Reg) -> None:
    cell, found = (fn.entry_slot(fn.reg(0, INT)) for _ in range(2))
    fn.call_block[FAILED] = 0
    with fn.loop(0, words, _ROW) as i:
        row, number = table + i.index, fn.uniform + start + i.index // _ROW
        _locate(fn, row, cell)
        with fn.when(row[0].equals(_DICT)):
            found[0] = fn.call(python_api("PyDict_GetItem"), INT, row[1], row[3])
            cell.store(found)
        number[0] = word = cell.pointer(0)[0]
        with fn.when(row[0].differs(_BARE)):
            _require(fn, word.differs(0))
            item = cell.pointer(0).pointer(0)
            kind = item[_HEAD - 1]
            is_float = kind.equals(id(float))
            is_any = row[4].equals(0) & (is_float | kind.equals(id(int)))
            _require(fn, is_any | kind.equals(row[4]))
            with fn.when(is_float):
                number[0] = item[_HEAD]
            with fn.when(~is_float):
                number.store(real := fn.call(python_api("PyFloat_AsDouble"), DOUBLE, item))
                with fn.when(fn.call(python_api("PyErr_Occurred"), INT).differs(0)):
                    fn.call(python_api("PyErr_Clear"), "void")  # The int is past any float.
                    fn.call_block[FAILED] = 1
                    fn.ret()
                _require(fn, (abs(real) < 2.0**53) | kind.equals(id(np.float64)))


def _write(fn: StepFunction, table: Ints, words: Reg, added: Reg) -> None:
    """If `added` is not 0, `_read` has left the old numbers there."""
    cell, item, is_done = (fn.entry_slot(fn.reg(0, INT)) for _ in range(3))
    adds = added.differs(0)
    _require(fn, ~adds | fn.call_block[FAILED].equals(0))
    fn.call_block[FAILED] = 0
    with fn.loop(0, words, _ROW) as i:
        row, given = table + i.index, fn.uniform + i.index // _ROW
        number = adds.select((given + added).load() + given.load(), given.load())
        with fn.when(~adds | given.load().differs(0.0)):
            _locate(fn, row, cell)
            with fn.when(row[0].equals(_BARE)):
                cell.pointer(0).store(number)
            is_done[0] = row[0].equals(_BARE).cast("zext", INT)
            with fn.when(row[0].equals(_SLOT) | row[0].equals(_LIST)):
                _store_in_place(fn, cell.pointer(0), row[4], number, is_done)
            with fn.when(is_done[0].equals(0)):
                _store(fn, row, cell.pointer(0), number, item)


def _store_in_place(fn: StepFunction, cell: Reg, constant: Reg, number: Reg, is_done: Reg) -> None:
    """The constant may be there already. A float that nothing else holds can take a new number."""
    with fn.when(cell[0].differs(0)):
        old = cell.pointer(0)
        is_done[0] = cell[0].equals(constant).cast("zext", INT)
        if _HEAD == 2:  # Python without the GIL counts references in another way.
            with fn.when(constant.equals(0) & old[0].equals(1) & old[1].equals(id(float))):
                (old + _HEAD).store(number)
                is_done[0] = 1


def _store(fn: StepFunction, row: Reg, cell: Reg, number: Reg, item: Reg) -> None:
    item[0] = row[4]
    with fn.when(row[4].differs(0)):
        fn.call(python_api("Py_IncRef"), "void", row[4])
    with fn.when(row[4].equals(0)):
        item[0] = fn.call(python_api("PyFloat_FromDouble"), INT, number)
    with fn.when(row[0].equals(_DICT)):
        fn.call(python_api("PyDict_SetItem"), "i32", row[1], row[3], item[0])
    with fn.when(row[0].differs(_DICT)):
        old, cell[0] = cell[0], item[0]
        item[0] = old
    fn.call(python_api("Py_DecRef"), "void", item[0])
