"""Writing LLVM IR as text, with Python's operators standing for instructions.

Memory is addressed in words of 8 bytes, which is the size of all that we store.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

DOUBLE, INT, POINTER, BOOL = "double", "i64", "ptr", "i1"


def vector(width: int, element: str = DOUBLE) -> str:
    """The type of `width` elements side by side."""
    return f"<{width} x {element}>"


def doubles(width: int) -> str:
    """The type of one number, or of a vector of them."""
    return DOUBLE if width == 1 else vector(width)


def width_of(type_: str) -> int:
    """The number of lanes; 1 for a scalar."""
    return int(type_[1:].split()[0]) if type_[0] == "<" else 1


def like(type_: str, element: str) -> str:
    """The type with as many lanes, of another element."""
    return vector(width_of(type_), element) if type_[0] == "<" else element


def _arithmetic(for_floats: str, for_ints: str, swap: bool = False) -> Callable[[Reg, Any], Reg]:
    def method(self: Reg, other: Any) -> Reg:
        fn, type_ = self.fn, self.type
        if type_ == POINTER:
            return fn.emit(POINTER, f"getelementptr i64, {self}, {fn.reg(other, INT)}")
        other = fn.reg(other, type_)
        a, b = (other, self) if swap else (self, other)
        name = for_floats if DOUBLE in type_ else for_ints
        result = like(type_, BOOL) if "cmp" in name else type_
        return fn.emit(result, f"{name} {type_} {a.name}, {b.name}")

    return method


class Reg:
    """A typed register or constant of one function."""

    __slots__ = ("fn", "name", "type")

    def __init__(self, fn: Function, type_: str, name: str) -> None:
        self.fn, self.type, self.name = fn, type_, name

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    # "contract" allows fused multiply-add, and nothing else.
    __add__ = __radd__ = _arithmetic("fadd contract", "add")
    __sub__ = _arithmetic("fsub contract", "sub")
    __rsub__ = _arithmetic("fsub contract", "sub", swap=True)
    __mul__ = __rmul__ = _arithmetic("fmul contract", "mul")
    __truediv__ = _arithmetic("fdiv", "")
    __floordiv__ = _arithmetic("", "sdiv")
    __and__, __or__, __xor__ = (_arithmetic("", name) for name in ("and", "or", "xor"))
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "lshr")
    __lt__, __gt__ = _arithmetic("fcmp olt", "icmp slt"), _arithmetic("fcmp ogt", "icmp sgt")
    __le__, __ge__ = _arithmetic("fcmp ole", "icmp sle"), _arithmetic("fcmp oge", "icmp sge")
    equals, differs = _arithmetic("fcmp oeq", "icmp eq"), _arithmetic("fcmp une", "icmp ne")

    def __neg__(self) -> Reg:
        return self.fn.emit(self.type, f"fneg {self}")

    def __invert__(self) -> Reg:
        return self ^ -1

    def __abs__(self) -> Reg:
        return self.intrinsic("fabs")

    def intrinsic(self, name: str, *others: Any) -> Reg:
        """`llvm.<name>` of this and further arguments of its type."""
        args = [self, *(self.fn.reg(other, self.type) for other in others)]
        return self.fn.call(f"llvm.{name}.{_mangled(self.type)}", self.type, *args)

    def reduce(self, operation: str) -> Reg:
        """Combine the lanes: "fadd" for doubles, in any order, or "and" and "or" for conditions."""
        name = f"llvm.vector.reduce.{operation}.{_mangled(self.type)}"
        if operation != "fadd":
            return self.fn.call(name, BOOL, self)
        return self.fn.call(name, DOUBLE, self.fn.reg(-0.0, DOUBLE), self, flags="reassoc ")

    def select(self, if_true: Any, if_false: Any, type_: str = "") -> Reg:
        """Choose by this condition."""
        type_ = type_ or (if_true if isinstance(if_true, Reg) else if_false).type
        a, b = self.fn.reg(if_true, type_), self.fn.reg(if_false, type_)
        return self.fn.emit(type_, f"select {self}, {a}, {b}")

    def cast(self, instruction: str, element: str) -> Reg:
        """Convert each lane by a cast instruction such as bitcast or sitofp."""
        type_ = like(self.type, element)
        return self.fn.emit(type_, f"{instruction} {self} to {type_}")

    def splat(self, width: int) -> Reg:
        """This scalar in every lane."""
        if width == 1:
            return self
        first = self.fn.reg("poison", vector(width, self.type)).with_lane(0, self)
        return first.shuffle(first, [0] * width)

    def shuffle(self, other: Reg, lanes: Sequence[int]) -> Reg:
        """Pick lanes from this vector followed by `other`."""
        picks = f"{vector(len(lanes), 'i32')} <{', '.join(f'i32 {lane}' for lane in lanes)}>"
        type_ = vector(len(lanes), _element(self.type))
        return self.fn.emit(type_, f"shufflevector {self}, {other}, {picks}")

    def lane(self, index: int) -> Reg:
        """One lane, as a scalar."""
        return self.fn.emit(_element(self.type), f"extractelement {self}, i32 {index}")

    def with_lane(self, index: int, scalar: Reg) -> Reg:
        """This vector with one lane replaced."""
        return self.fn.emit(self.type, f"insertelement {self}, {scalar}, i32 {index}")

    # Pointers

    def load(self, type_: str = DOUBLE, mask: Reg | None = None) -> Reg:
        """Read memory. Vectorisation that `mask` leaves out are not touched, and give 0."""
        if mask is None:
            return self.fn.emit(type_, f"load {type_}, {self}, align 8")
        alignment, zeros = self.fn.reg(8, "i32"), self.fn.reg(0.0, type_)
        name = f"llvm.masked.load.{_mangled(type_)}.p0"
        return self.fn.call(name, type_, self, alignment, mask, zeros)

    def load_volatile(self, type_: str) -> Reg:
        """Read memory each time, so that LLVM does not keep an earlier read on the stack."""
        return self.fn.emit(type_, f"load volatile {type_}, {self}, align 8")

    def store(self, value: Reg, mask: Reg | None = None) -> None:
        """Write memory, in the lanes of `mask` if there is one."""
        if mask is None:
            self.fn.lines.append(f"store {value}, {self}, align 8")
        else:
            name = f"llvm.masked.store.{_mangled(value.type)}.p0"
            self.fn.call(name, "void", value, self, self.fn.reg(8, "i32"), mask)

    def atomic_load(self) -> Reg:
        """Read a word with acquire order, so that its writer's earlier writes are visible too."""
        return self.fn.emit(INT, f"load atomic i64, {self} acquire, align 8")

    def atomic_store(self, word: Reg) -> None:
        """Write a word with release order, after all earlier writes."""
        self.fn.lines.append(f"store atomic {word}, {self} release, align 8")

    def atomic_add(self, amount: int) -> Reg:
        """Add to a word in one step, and return what it was."""
        return self.fn.emit(INT, f"atomicrmw add {self}, i64 {amount} acq_rel")

    def prefetch(self) -> None:
        """Start bringing this address into the second-level cache. Any address is safe."""
        read, second_level, data = (self.fn.reg(n, "i32") for n in (0, 2, 1))
        self.fn.call("llvm.prefetch.p0", "void", self, read, second_level, data)

    def __getitem__(self, index: Any) -> Reg:
        return (self + index).load(INT)

    def __setitem__(self, index: Any, value: Any) -> None:
        (self + index).store(self.fn.reg(value, INT))

    def pointer(self, index: Any) -> Reg:
        """The address that is stored at this index."""
        return (self + index).load(POINTER)


def _element(type_: str) -> str:
    return type_.split()[-1].rstrip(">")


def _mangled(type_: str) -> str:
    element = "f64" if DOUBLE in type_ else _element(type_)
    return f"v{width_of(type_)}{element}" if type_[0] == "<" else element


class Loop:
    """A loop's counter, and the values that each iteration hands to the next.

    Assign to `values` or `step` in the body. After the loop, `values` hold the final ones.
    """

    def __init__(self, label: str, index: Reg, step: Any, values: list[Reg]) -> None:
        self._label, self.index, self.step, self.values = label, index, step, values

    def leave_unless(self, condition: Reg) -> None:
        """Leave early, with `index` and `values` as they were when this iteration began."""
        self.index.fn.leave_unless(self._label, condition)


class Function:
    """One function, built an instruction at a time."""

    def __init__(self, name: str, parameters: Sequence[str], returns: str = "void") -> None:
        self.name, self.returns, self.attributes = name, returns, "nounwind"
        self.parameters = [Reg(self, type_, f"%p{i}") for i, type_ in enumerate(parameters)]
        self.lines = ["entry:"]
        self.declarations: set[str] = set()
        self._block = "entry"

    def __str__(self) -> str:
        head = f"define {self.returns} @{self.name}({', '.join(map(str, self.parameters))})"
        end = ["ret void"] * (self.returns == "void")
        return "\n".join([f"{head} {self.attributes} {{", *self.lines, *end, "}"])

    def emit(self, type_: str, instruction: str) -> Reg:
        """Add an instruction, and return its result."""
        name = f"%r{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return Reg(self, type_, name)

    def reg(self, x: Any, type_: str) -> Reg:
        """`x` if it is a register; a Python number becomes a constant of this type."""
        if type(x) is Reg:
            return x
        if isinstance(x, str):
            return Reg(self, type_, x)
        if isinstance(x, range):
            return Reg(self, type_, "<" + ", ".join(f"i64 {i}" for i in x) + ">")
        text = "0x" + struct.pack(">d", x).hex() if DOUBLE in type_ else str(int(x))
        if type_[0] == "<":  # lane by lane, since llvmlite 0.44 cannot read `splat`
            text = "<" + ", ".join([f"{_element(type_)} {text}"] * width_of(type_)) + ">"
        return Reg(self, type_, text)

    def call(self, target: str | int | Reg, returns: str, *args: Reg, flags: str = "") -> Reg:
        """Call an external function by its name, or any by its address."""
        if isinstance(target, str):
            types = ", ".join(arg.type for arg in args)
            self.declarations.add(f"declare {returns} @{target}({types})")
            callee = f"@{target}"
        else:
            callee = target.name if isinstance(target, Reg) else f"inttoptr (i64 {target} to ptr)"
        text = f"call {flags}{returns} {callee}({', '.join(map(str, args))})"
        if returns != "void":
            return self.emit(returns, text)
        self.lines.append(text)
        return Reg(self, returns, "")

    def entry_slot(self, initial: Reg) -> Reg:
        """The address of a variable on the stack. Call it before any loop or branch."""
        slot = self.emit(POINTER, f"alloca {initial.type}")
        slot.store(initial)
        return slot

    def ret(self, value: Reg | None = None) -> None:
        """Return. Inside `when`, the function goes on for the other case."""
        self.lines.append(f"ret {value or 'void'}")

    def _start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self._block = label

    def leave_unless(self, label: str, condition: Reg) -> None:
        """Go to the end of the loop with this label, unless the condition holds."""
        onward = f"{label}.{len(self.lines)}"
        self.lines.append(f"br {condition}, label %{onward}, label %{label}.end")
        self._start(onward)

    def end_block(self) -> None:
        """Go on in a new block. LLVM's time for one grows with the square of its length."""
        self.lines.append(f"br label %on{len(self.lines)}")
        self._start(f"on{len(self.lines) - 1}")

    @contextmanager
    def when(self, condition: Reg) -> Iterator[None]:
        """Run the body only if `condition` holds."""
        label = f"when{len(self.lines)}"
        self.lines.append(f"br {condition}, label %{label}, label %{label}.end")
        self._start(label)
        yield
        if not self.lines[-1].startswith("ret "):
            self.lines.append(f"br label %{label}.end")
        self._start(f"{label}.end")

    def rarely(self, condition: Reg, compute: Callable[[], Reg], otherwise: Reg) -> Reg:
        """Branch to `compute` if the condition holds, and tell LLVM that this is unlikely."""
        label, entry = f"rare{len(self.lines)}", self._block
        weights = '!prof !{!"branch_weights", i32 1, i32 1000}'
        self.lines.append(f"br {condition}, label %{label}, label %{label}.end, {weights}")
        self._start(label)
        arms = f"[{compute().name}, %{self._block}], [{otherwise.name}, %{entry}]"
        self.lines.append(f"br label %{label}.end")
        self._start(f"{label}.end")
        return self.emit(otherwise.type, f"phi {otherwise.type} {arms}")

    @contextmanager
    def while_true(self) -> Iterator[Callable[[Reg], None]]:
        """Repeat the body. It is given a function that leaves the loop unless a condition holds."""
        label = f"while{len(self.lines)}"
        self.lines.append(f"br label %{label}")
        self._start(label)
        yield partial(self.leave_unless, label)
        self.lines.append(f"br label %{label}")
        self._start(f"{label}.end")

    @contextmanager
    def loop(
        self, start: Any, stop: Any, step: Any = 1, values: Sequence[Reg] = ()
    ) -> Iterator[Loop]:
        """`for index in range(start, stop, step)`, for a positive step."""
        label, entry = f"loop{len(self.lines)}", self._block
        initial = [self.reg(start, INT), *values]
        self.lines.append(f"br label %{label}")
        self._start(label)
        first_phi = len(self.lines)
        phis = [self.emit(reg.type, f"phi {reg.type} [{reg.name}, %{entry}]") for reg in initial]
        self.leave_unless(label, phis[0] < stop)
        loop = Loop(label, phis[0], step, phis[1:])
        yield loop
        for line, reg in enumerate([phis[0] + loop.step, *loop.values], first_phi):
            self.lines[line] += f", [{reg.name}, %{self._block}]"
        self.lines.append(f"br label %{label}")
        self._start(f"{label}.end")
        loop.values = phis[1:]


def module(functions: Sequence[Function]) -> str:
    """The text of a module that defines these functions."""
    declarations = sorted(set().union(*(function.declarations for function in functions)))
    return "\n".join([*declarations, *map(str, functions)])
