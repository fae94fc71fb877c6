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
    """Sums of products, in registers. A `part` is the rows and columns of a tile that fit at once."""

    part = paired_part = ROWS, COLUMNS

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

    part, paired_part = (2, LANES), (1, COLUMNS)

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


class _Tile(_Emitter):
    def build(self, kind: type[_Sum], is_paired: bool) -> None:
        builder, (_, _, height, width) = (
            self._builder,
            cgutils.unpack_tuple(self._builder, self.arguments[-1]),
        )
        rows, columns = kind.paired_part if is_paired else kind.part
        whole = builder.and_(builder.add(width, _WORD(STRIP - 1)), _WORD(-columns))
        with cgutils.for_range_slice(builder, _WORD(0), whole, _WORD(columns)) as (left, _):
            for top in range(0, ROWS, rows):
                with builder.if_then(builder.icmp_signed("<", _WORD(top), height)):
                    self._part(kind, is_paired, range(top, top + rows), left, range(0, columns, LANES))
        if not is_paired:
            with cgutils.for_range_slice(builder, whole, width, _WORD(STRIP)) as (left, _):
                self._part(kind, False, range(ROWS), left, range(0, STRIP, STRIP))

    def _part(self, kind: type[_Sum], is_paired: bool, rows: range, left: Any, columns: range) -> None:
        builder, lanes, (x, starts, offsets, run, panel, out, area) = (
            self._builder,
            columns.step,
            self.arguments,
        )
        sums = {place: kind(builder, lanes) for place in product(rows, columns)}
        sources = {row: self.at(x.data, builder.extract_value(starts, row)) for row in rows}
        paired = builder.and_(run, _WORD(-2)) if is_paired else _WORD(0)
        with cgutils.for_range(builder, offsets.nitems) as outer:
            offset = builder.load(self.at(offsets.data, outer.index))
            lines = self.at(self.at(panel.data, left), builder.mul(outer.index, run), COLUMNS)

            def factors(term: Any) -> dict[tuple[int, int], tuple[Any, Any]]:
                line, place = self.at(lines, term, COLUMNS), builder.add(offset, term)
                weights = {column: self.load(self.at(line, column), lanes) for column in columns}
                values = {row: self.spread(builder.load(self.at(sources[row], place)), lanes) for row in rows}
                return {(row, column): (values[row], weights[column]) for row, column in sums}

            with cgutils.for_range_slice(builder, _WORD(0), paired, _WORD(2)) as (term, _):
                first, second = factors(term), factors(builder.add(term, _WORD(1)))
                for place, each in sums.items():
                    (a, v), (b, w) = first[place], second[place]
                    each.add(builder.add(a, w), builder.add(b, v))
            with cgutils.for_range_slice(builder, paired, run, _WORD(1)) as (term, _):
                for place, (value, weight) in factors(term).items():
                    sums[place].add(value, weight)
        corner, stride, _, _ = cgutils.unpack_tuple(builder, area)
        target = self.at(self.at(out.data, corner), left)
        for (row, column), each in sums.items():
            self.store(each.total(), self.at(self.at(target, row, stride), column))


def _tile(is_paired: bool, x: Any, offsets: Any, panel: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        _Tile(context, builder, signature, arguments).build(_sum_for(context), is_paired)
        return context.get_dummy_value()

    starts, area = (types.UniTuple(types.int64, count) for count in (ROWS, 4))
    return types.void(x, starts, offsets, types.int64, panel, out, area), generate


@intrinsic  # type: ignore[untyped-decorator]
def tile(_: Any, x: Any, rows: Any, offsets: Any, run: Any, panel: Any, out: Any, area: Any) -> Any:
    """Up to ROWS × COLUMNS sums of products.

    The rows begin in x at `rows`. `area` is the first sum's place in `out`, the distance between its rows, the
    height, which may be rounded up to ROWS, and the width, which is rounded up to a STRIP.
    """
    return _tile(False, x, offsets, panel, out)


@intrinsic  # type: ignore[untyped-decorator]
def paired_tile(_: Any, x: Any, rows: Any, offsets: Any, run: Any, panel: Any, out: Any, area: Any) -> Any:
    """A `tile` of full width in half the multiplications (Winograd, "A New Algorithm for Inner Product", 1968).

    It takes each two terms a·v + b·w of a run as (a + w)(b + v), which is too much by a·b + v·w.
    """
    return _tile(True, x, offsets, panel, out)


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
