"""A way to write vector programs in Python: running the Python writes LLVM's instructions.

A Python loop is unrolled, and one over `program.range` stays a loop. Memory is addressed in words
of 32 bits, each of which holds a float32 or a pair of bfloat16.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llvmlite import ir

LANES = 16


class _BFloat16(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


_FLOAT, _INDEX, _LANE = ir.FloatType(), ir.IntType(64), ir.IntType(32)
_VECTOR, _PAIRS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_BFloat16(), 2 * LANES)
_BF16 = "llvm.x86.avx512bf16.{}.512"

# tanh(x) = x P(x * x) / Q(x * x), within 2.1e-7 of its value: a minimax fit up to where it is 1.
_TANH_REACH = 8.3
_TANH_P = (1.0, 0.129041623, 0.00292760193, 1.11694874e-05)
_TANH_Q = (1.0, 0.462373904, 0.0237205677, 0.000235321862, 2.37554362e-07)


def _operator(instruction: str, flag: str, is_reflected: bool = False) -> Callable[..., Any]:
    def apply(self: "_Register", other: Any) -> Any:
        operands = (self.value, self.raw(other))[:: -1 if is_reflected else 1]
        return type(self)(self.builder, getattr(self.builder, instruction)(*operands, flags=[flag]))

    return apply


class _Register:
    """A value that the program will compute. Python's numbers may stand beside it."""

    kind: ir.Type

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    @classmethod
    def raw(cls, value: Any) -> ir.Value:
        return value.value if isinstance(value, cls) else ir.Constant(cls.kind, value)


class Index(_Register):
    kind = _INDEX
    __add__ = __radd__ = _operator("add", "nsw")
    __mul__ = __rmul__ = _operator("mul", "nsw")
    __rsub__ = _operator("sub", "nsw", is_reflected=True)

    def __divmod__(self, divisor: int) -> tuple["Index", ...]:
        operations = self.builder.udiv, self.builder.urem
        return tuple(Index(self.builder, own(self.value, self.raw(divisor))) for own in operations)


class Vector(_Register):
    """16 words."""

    kind = _VECTOR
    __add__ = __radd__ = _operator("fadd", "contract")
    __mul__ = __rmul__ = _operator("fmul", "contract")
    __rsub__ = _operator("fsub", "contract", is_reflected=True)
    __truediv__ = _operator("fdiv", "contract")

    def squash(self, inner: float, outer: float, shift: float) -> "Vector":
        """`outer * tanh(inner * self) + shift`. The factors go into the coefficients."""
        x = self._limited(">", _TANH_REACH / inner)._limited("<", -_TANH_REACH / inner)
        square = x * x

        def polynomial(coefficients: Sequence[float], factor: float) -> Any:
            scaled = [factor * own * inner ** (2 * power) for power, own in enumerate(coefficients)]
            return functools.reduce(lambda total, own: square * total + own, scaled[::-1])

        ratio = polynomial(_TANH_P, inner * outer) / polynomial(_TANH_Q, 1.0)
        return x * ratio + shift if shift else x * ratio

    def plus_pair_products(self, left: "Vector", right: "Vector") -> "Vector":
        """Adds, in each word, the products of the first halves and of the second halves."""
        pairs = (self.builder.bitcast(own.value, _PAIRS) for own in (left, right))
        return Vector(
            self.builder, _call(self.builder, _BF16.format("dpbf16ps"), _VECTOR, self.value, *pairs)
        )

    def rounded(self, other: "Vector", order: Sequence[int]) -> "Vector":
        """Both vectors as bfloat16, end to end, and then taken in this order."""
        both = _call(self.builder, _BF16.format("cvtne2ps2bf16"), _PAIRS, other.value, self.value)
        both = self.builder.bitcast(both, ir.VectorType(ir.IntType(16), 2 * LANES))
        taken = self.builder.shuffle_vector(both, both, _lanes(order))
        return Vector(
            self.builder, self.builder.bitcast(taken, ir.VectorType(_FLOAT, len(order) // 2))
        )

    def lane(self, number: int) -> "Vector":
        """One word, to be stored."""
        return Vector(self.builder, self.builder.extract_element(self.value, _LANE(number)))

    def _limited(self, side: str, limit: float) -> "Vector":
        # NaN fails the comparison, and so stays NaN.
        is_beyond = self.builder.fcmp_ordered(side, self.value, self.raw(limit))
        return Vector(self.builder, self.builder.select(is_beyond, self.raw(limit), self.value))


class Buffer:
    """An array of words. `buffer[i, j]` is the vector that starts there; missing indices are 0."""

    def __init__(self, builder: ir.IRBuilder, pointer: ir.Value, shape: tuple[int, ...]) -> None:
        self._builder, self._pointer, self.shape = builder, pointer, shape

    def __getitem__(self, index: Any) -> Vector:
        return Vector(self._builder, self._builder.load(self._address(index), "", 4, _VECTOR))

    def __setitem__(self, index: Any, vector: Vector | float) -> None:
        self._builder.store(Vector.raw(vector), self._address(index), 4)

    def repeated(self, *index: Any) -> Vector:
        """One word, in every lane."""
        word = self._builder.load(self._address(index), "", 4, _FLOAT)
        first = self._builder.insert_element(_VECTOR(ir.Undefined), word, _LANE(0))
        return Vector(
            self._builder, self._builder.shuffle_vector(first, first, _lanes([0] * LANES))
        )

    def prefetch(self, *index: Any) -> None:
        """Starts to fetch a vector into the cache. The index may lie outside the buffer."""
        hints = _LANE(0), _LANE(3), _LANE(1)  # to be read, from the first cache, as data
        _call(self._builder, "llvm.prefetch.p0", ir.VoidType(), self._address(index), *hints)

    def reshape(self, *shape: int) -> "Buffer":
        return Buffer(self._builder, self._pointer, shape)

    def _address(self, index: Any) -> ir.Value:
        places = enumerate(index if isinstance(index, tuple) else (index,))
        offsets = [place * math.prod(self.shape[axis + 1 :]) for axis, place in places]
        pointer = self._pointer
        # The part that is known goes last, where it becomes the instruction's own offset.
        for is_known in (False, True):
            offset = Index.raw(sum(own for own in offsets if isinstance(own, int) == is_known))
            pointer = self._builder.gep(pointer, [offset], source_etype=_FLOAT)
        return pointer


class Program:
    """The body of one function. A wide CPU (AVX-512) has registers for 32 vectors, AVX2 for 8."""

    def __init__(self, builder: ir.IRBuilder, is_wide: bool) -> None:
        self._builder, self.is_wide = builder, is_wide

    def range(self, count: int, unroll: int = 1) -> Iterator[Index]:
        """A loop whose Python body runs once, or `unroll` times."""
        if count < 1:
            return
        builder = self._builder
        before, body = builder.block, builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        counter = builder.phi(_INDEX)
        yield from (Index(builder, counter) + own for own in range(unroll))
        following = (Index(builder, counter) + unroll).value
        counter.add_incoming(_INDEX(0), before)
        counter.add_incoming(following, builder.block)
        after = builder.append_basic_block()
        builder.cbranch(builder.icmp_signed("<", following, Index.raw(count)), body, after)
        builder.position_at_end(after)

    def when(self, index: Index, relation: str, number: int) -> Any:
        """A context whose instructions run only if, say, `index > number`."""
        return self._builder.if_then(
            self._builder.icmp_signed(relation, index.value, _INDEX(number))
        )

    def registers(self, *shape: int) -> Buffer:
        """Vectors that last through a loop. Their indices must be Python's own numbers."""
        with self._builder.goto_entry_block():
            pointer = self._builder.alloca(ir.ArrayType(_VECTOR, math.prod(shape)))
        pointer.type = ir.PointerType()
        return Buffer(self._builder, pointer, (*shape, LANES))

    def clear(self, buffer: Buffer) -> None:
        flat = buffer.reshape(math.prod(buffer.shape) // LANES, LANES)
        for place in self.range(flat.shape[0]):
            flat[place] = 0.0


def _call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments)


def _lanes(order: Sequence[int]) -> ir.Value:
    return ir.Constant(ir.VectorType(_LANE, len(order)), list(order))
