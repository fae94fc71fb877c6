"""Inner loops written as vector instructions, where Numba's own choice takes up to twice as long."""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from inkveil.mpc.kernels.compiling import inlined

ROWS = 4
LANES = 8
COLUMNS = 2 * LANES
STRIP = LANES // 2
"""The columns that fill no whole part of a tile are taken this many at a time."""
MIXED = 9

_WORD = ir.IntType(64)
_HALF = ir.IntType(32)


class _Emitter:
    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self._builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def at(self, pointer: Any, index: Any, stride: Any = 1) -> Any:
        index, stride = (_WORD(value) if isinstance(value, int) else value for value in (index, stride))
        return self._builder.gep(pointer, [self._builder.mul(index, stride)])

    def load(self, pointer: Any, lanes: int = LANES) -> Any:
        vector = ir.VectorType(_WORD, lanes)
        return self._builder.load(self._builder.bitcast(pointer, vector.as_pointer()), align=8)

    def store(self, vector: Any, pointer: Any) -> None:
        self._builder.store(vector, self._builder.bitcast(pointer, vector.type.as_pointer()), align=8)

    def spread(self, word: Any, lanes: int = LANES) -> Any:
        first = self._builder.insert_element(ir.VectorType(_WORD, lanes)(None), word, _WORD(0))
        return self._builder.shuffle_vector(first, first, ir.VectorType(_HALF, lanes)(None))


class _Sum:
    """Sums of products, in registers. All of a tile's fit at once."""

    rows, columns = ROWS, COLUMNS

    def __init__(self, builder: Any, lanes: int = LANES) -> None:
        self._builder, self._vector = builder, ir.VectorType(_WORD, lanes)
        self._words = cgutils.alloca_once_value(builder, self._vector(None))

    def add(self, a: Any, b: Any) -> None:
        self._accumulate(self._words, a, b)

    def total(self) -> Any:
        return self._builder.load(self._words)

    def _accumulate(self, total: Any, a: Any, b: Any) -> None:
        self._builder.store(self._builder.add(self._builder.load(total), self._builder.mul(a, b)), total)


class _SplitSum(_Sum):
    """For vectors that multiply only 32 bits by 32.

    One multiplication gives both products of a low half by a high one, and their sums are shifted only at the end.
    """

    rows, columns = 2, LANES

    def __init__(self, builder: Any, lanes: int = LANES) -> None:
        super().__init__(builder, lanes)
        self._halves = ir.VectorType(_HALF, 2 * lanes)
        self._crossed = cgutils.alloca_once_value(builder, self._halves(None))

    def add(self, a: Any, b: Any) -> None:
        builder, halves, low = self._builder, self._halves, self._vector(2**32 - 1)
        super().add(builder.and_(a, low), builder.and_(b, low))
        a, b = (builder.bitcast(each, halves) for each in (a, b))
        swapped = builder.shuffle_vector(a, a, halves([half ^ 1 for half in range(halves.count)]))
        self._accumulate(self._crossed, swapped, b)

    def total(self) -> Any:
        builder, half = self._builder, self._vector(32)
        crossed = builder.bitcast(builder.load(self._crossed), self._vector)
        return builder.add(
            super().total(), builder.shl(builder.add(crossed, builder.lshr(crossed, half)), half)
        )


def _sum_for(context: Any) -> type[_Sum]:
    _, _, features = context.codegen().magic_tuple()
    return _Sum if "+avx512dq" in features else _SplitSum


@inlined
def four(places: Any, first: int, shift: int = 0) -> tuple[int, int, int, int]:
    """The ROWS places from `first` on, each plus `shift`. The last one stands in for any that are lacking."""
    last = len(places) - 1
    return (
        places[first] + shift,
        places[min(first + 1, last)] + shift,
        places[min(first + 2, last)] + shift,
        places[min(first + 3, last)] + shift,
    )


@intrinsic  # type: ignore[untyped-decorator]
def tile(_: Any, x: Any, rows: Any, offsets: Any, run: Any, panel: Any, out: Any, area: Any) -> Any:
    """Up to ROWS × COLUMNS sums of products.

    The rows begin in x at `rows`. `area` is the first sum's place in `out`, the distance between its rows, the height,
    which may be rounded up to ROWS, and the width, which is rounded up to a STRIP.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit, kind = _Emitter(context, builder, signature, arguments), _sum_for(context)
        x, starts, offsets, run, panel, out, area = emit.arguments
        corner, stride, height, width = cgutils.unpack_tuple(builder, area)

        def part(rows: range, left: Any, columns: range) -> None:
            lanes = columns.step
            sums = {place: kind(builder, lanes) for place in product(rows, columns)}
            sources = {row: emit.at(x.data, builder.extract_value(starts, row)) for row in rows}
            with cgutils.for_range(builder, offsets.nitems) as outer:
                offset = builder.load(emit.at(offsets.data, outer.index))
                with cgutils.for_range(builder, run) as inner:
                    term = builder.add(builder.mul(outer.index, run), inner.index)
                    line = emit.at(emit.at(panel.data, left), term, COLUMNS)
                    weights = {column: emit.load(emit.at(line, column), lanes) for column in columns}
                    for row, source in sources.items():
                        value = emit.spread(
                            builder.load(emit.at(emit.at(source, offset), inner.index)), lanes
                        )
                        for column, weight in weights.items():
                            sums[row, column].add(value, weight)
            target = emit.at(emit.at(out.data, corner), left)
            for (row, column), each in sums.items():
                emit.store(each.total(), emit.at(emit.at(target, row, stride), column))

        whole = builder.and_(builder.add(width, _WORD(STRIP - 1)), _WORD(-kind.columns))
        with cgutils.for_range_slice(builder, _WORD(0), whole, _WORD(kind.columns)) as (left, _):
            for top in range(0, ROWS, kind.rows):
                with builder.if_then(builder.icmp_signed("<", _WORD(top), height)):
                    part(range(top, top + kind.rows), left, range(0, kind.columns, LANES))
        with cgutils.for_range_slice(builder, whole, width, _WORD(STRIP)) as (left, _):
            part(range(ROWS), left, range(0, STRIP, STRIP))
        return context.get_dummy_value()

    starts, area = (types.UniTuple(types.int64, count) for count in (ROWS, 4))
    return types.void(x, starts, offsets, types.int64, panel, out, area), generate


@intrinsic  # type: ignore[untyped-decorator]
def mix_lanes(
    _: Any, matrix: Any, x: Any, source: Any, out: Any, target: Any, stride: Any, shift: Any
) -> Any:
    """`matrix` times the MIXED × LANES words at `source`, shifted right, to `target`. Rows are `stride` apart."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = _Emitter(context, builder, signature, arguments)
        matrix, x, source, out, target, stride, shift = emit.arguments
        inputs = [emit.load(emit.at(emit.at(x.data, source), row, stride)) for row in range(MIXED)]
        with cgutils.for_range(builder, builder.extract_value(matrix.shape, 0)) as row:
            factors, total = emit.at(matrix.data, row.index, MIXED), _sum_for(context)(builder)
            for column, value in enumerate(inputs):
                total.add(emit.spread(builder.load(emit.at(factors, column))), value)
            emit.store(
                builder.ashr(total.total(), emit.spread(shift)),
                emit.at(emit.at(out.data, target), row.index, stride),
            )
        return context.get_dummy_value()

    return types.void(matrix, x, types.int64, out, types.int64, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def gate_lanes(_: Any, wires: Any, result: Any, base: Any, a: Any, b: Any) -> Any:
    """result = base ⊕ a·b, for the LANES words at each of these places."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = _Emitter(context, builder, signature, arguments)
        wires, result, *places = emit.arguments
        base, a, b = (emit.load(emit.at(wires.data, place)) for place in places)
        emit.store(builder.xor(base, builder.and_(a, b)), emit.at(wires.data, result))
        return context.get_dummy_value()

    return types.void(wires, *[types.int64] * 4), generate
