"""An LSTM layer, forward and backward, as two vector programs.

A vector holds 16 units. The batch is taken a block of rows at a time, through all steps. Products
are summed in tiles of 16 vectors, and the cell is applied to a tile before it is stored. AVX2's
registers hold less, so there a tile is summed four vectors at a time. With bfloat16, a word of an
operand holds two values that are neighbours along the summed axis.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from smartnoise_jax.models.kernels import cell
from smartnoise_jax.models.kernels.vectors import LANES, Buffer, Index, Program, Vector

ROWS = 8  # a block's rows are a multiple of this
KEPT = 6  # vectors kept of each cell for its gradient: the gates, the memory and the next's tanh
_TILE, _UNROLL = 4, 4


class Layer(NamedTuple):
    """`inputs` and `hidden` are the true sizes. In buffers, both are padded to whole vectors."""

    inputs: int
    hidden: int
    block: int  # rows
    per_word: int  # values in a word of an operand: 1 float32 or 2 bfloat16
    summed: int  # steps whose parts of the kernel's gradient are added to it at once

    @property
    def input_vectors(self) -> int:
        return -(-self.inputs // LANES)

    @property
    def unit_vectors(self) -> int:
        return -(-self.hidden // LANES)

    @property
    def seen(self) -> int:
        """The padded length of what a cell sees: the inputs, then the hidden state."""
        return LANES * (self.input_vectors + self.unit_vectors)

    @property
    def seen_spans(self) -> list[tuple[int, int]]:
        return [(0, self.inputs), (LANES * self.input_vectors, self.hidden)]

    def kept_shape(self, steps: int, batch: int) -> tuple[int, ...]:
        return (batch // self.block, steps, self.unit_vectors, self.block, KEPT, LANES)

    def forward_scratch(self) -> tuple[tuple[int, ...], ...]:
        words = self.seen // self.per_word
        memory = (self.unit_vectors, self.block, LANES)
        return (self.unit_vectors, words, 4, LANES), (2, self.block, words), memory

    def backward_scratch(self) -> tuple[tuple[int, ...], ...]:
        words, pairs = 4 * LANES * self.unit_vectors // self.per_word, self.block // self.per_word
        return (
            (-(-self.seen // (_TILE * LANES)), words, _TILE * LANES),
            (self.block, words),
            (self.unit_vectors, self.summed * pairs, 4, LANES),
            (self.summed * pairs, self.seen),
            (self.block, self.seen),
            (self.unit_vectors, self.block, LANES),
        )


def forward(
    program: Program,
    layer: Layer,
    kernel: Buffer,  # [seen, gate, unit]
    bias: Buffer,  # [gate, unit]
    steps: Buffer,  # [time, batch, input]
    outputs: Buffer,  # [time, batch, unit]
    weights: Buffer,  # the kernel as an operand: [unit vector, word, gate, lane]
    seen: Buffer,  # as an operand, for this step and the next: [2, row, word]
    memory: Buffer,  # [unit vector, row, lane]
    kept: Buffer | None = None,  # [block, time, unit vector, row, KEPT, lane]
) -> None:
    per_word, words = layer.per_word, LANES // layer.per_word
    for unit in program.range(layer.unit_vectors):
        for word in program.range(weights.shape[1]):
            for gate in range(4):
                rows = [
                    kernel[word * per_word + own, gate, unit * LANES] for own in range(per_word)
                ]
                weights[unit, word, gate] = _across(rows)

    for block in program.range(steps.shape[1] // layer.block):
        program.clear(seen)
        program.clear(memory)
        for time in program.range(steps.shape[0]):
            now, first = divmod(time, 2)[1], block * layer.block
            for row in program.range(layer.block):
                for part in program.range(layer.input_vectors):
                    inputs = steps[time, first + row, part * LANES]
                    seen[now, row, part * words] = _along(inputs, per_word)
            for unit in program.range(layer.unit_vectors):
                for tile in program.range(layer.block // _TILE):
                    if kept:
                        for own, place in itertools.product(range(_TILE), range(KEPT)):
                            kept.prefetch(block, time, unit, tile * _TILE + own, place)
                    drives = _product(
                        program,
                        per_word,
                        [[bias[gate, unit * LANES] for gate in range(4)]] * _TILE,
                        lambda own, word: seen.repeated(now, tile * _TILE + own, word),
                        lambda word, gate: weights[unit, word, gate],
                        layer.seen_spans,
                    )
                    gates = [cell.gates_of(own, Vector.squash) for own in drives]
                    for own in range(_TILE):
                        row = tile * _TILE + own
                        before = memory[unit, row]
                        after, shown, hidden = cell.advance(gates[own], before, Vector.squash)
                        memory[unit, row], outputs[time, first + row, unit * LANES] = after, hidden
                        word = (unit + layer.input_vectors) * words
                        seen[1 - now, row, word] = _along(hidden, per_word)
                        if kept:
                            for place, value in enumerate([*gates[own], before, shown]):
                                kept[block, time, unit, row, place] = value


def backward(
    program: Program,
    layer: Layer,
    kernel: Buffer,
    steps: Buffer,
    outputs: Buffer,
    kept: Buffer,
    d_outputs: Buffer,
    d_kernel: Buffer,
    d_bias: Buffer,
    transposed: Buffer,  # the kernel as an operand: [tile, word of a gate's unit, seen]
    by_row: Buffer,  # the drives' gradient as an operand: [row, word of a gate's unit]
    by_unit: Buffer,  # the same, for sums over rows: [unit vector, word of rows, gate, lane]
    seen: Buffer,  # as an operand for sums over rows: [word of rows, seen]
    d_seen: Buffer,  # [row, seen]
    d_memory: Buffer,  # [unit vector, row, lane]
    d_steps: Buffer | None = None,
) -> None:
    """Each step goes back through the cells, then to what they saw, then to the kernel."""
    per_word, words = layer.per_word, LANES // layer.per_word
    units, hidden_at = LANES * layer.unit_vectors, LANES * layer.input_vectors
    skipped = 0 if d_steps else hidden_at
    for place in program.range(layer.seen - skipped):
        tile, column = divmod(place, _TILE * LANES)
        for part in program.range(4 * layer.unit_vectors):
            operand = _along(kernel[place + skipped, 0, part * LANES], per_word)
            for word in range(words):
                transposed[tile, part * words + word, column] = operand.lane(word)
    program.clear(d_kernel)
    program.clear(d_bias)

    def slot(time: Index) -> Index:
        """Where a step's rows begin, in the operands of sums over rows."""
        return divmod(time, layer.summed)[1] * (layer.block // per_word)

    def through_cells(block: Index, time: Index) -> None:
        for unit in program.range(layer.unit_vectors):
            sums = program.registers(4)
            for gate in range(4):
                sums[gate] = d_bias[gate, unit * LANES]
            for word in program.range(layer.block // per_word):
                by_gate = []
                for row in (word * per_word + own for own in range(per_word)):
                    *gates, before, shown = (kept[block, time, unit, row, at] for at in range(KEPT))
                    d_hidden = d_outputs[time, block * layer.block + row, unit * LANES]
                    d_hidden += d_seen[row, unit * LANES + hidden_at]
                    d_drives, d_memory[unit, row] = cell.slopes(
                        gates, before, shown, d_memory[unit, row], d_hidden
                    )
                    by_gate.append(d_drives)
                    for gate, d_drive in enumerate(d_drives):
                        sums[gate] += d_drive
                        by_row[row, unit * words + gate * units // per_word] = _along(
                            d_drive, per_word
                        )
                for gate, rows in enumerate(zip(*by_gate, strict=True)):
                    by_unit[unit, slot(time) + word, gate] = _across(rows)
            for gate in range(4):
                d_bias[gate, unit * LANES] = sums[gate]

    def to_seen(tile: Any, vectors: int) -> None:
        rows = _TILE if vectors > 2 else ROWS
        for part in program.range(layer.block // rows):
            sums = _product(
                program,
                per_word,
                [[0.0] * vectors] * rows,
                lambda own, word: by_row.repeated(part * rows + own, word),
                lambda word, vector: transposed[tile, word, vector * LANES],
                [(gate * units, layer.hidden) for gate in range(4)],
            )
            for own, vector in itertools.product(range(rows), range(vectors)):
                column = tile * _TILE * LANES + (skipped + vector * LANES)
                d_seen[part * rows + own, column] = sums[own][vector]

    def gather_seen(source: Buffer, time: Index, first: Index, at: Index, column: int) -> None:
        for word in program.range(layer.block // per_word):
            for part in program.range(source.shape[2] // LANES):
                rows = (first + word * per_word + own for own in range(per_word))
                operand = _across([source[time, row, part * LANES] for row in rows])
                seen[at + word, part * LANES + column] = operand

    def to_kernel(block: Index, time: Index) -> None:
        ahead = -(-layer.block * KEPT * _TILE // layer.seen)
        for unit in program.range(layer.unit_vectors):
            for place in _over(program, layer.seen_spans, _TILE):
                for own in range(ahead):  # memory is idle here, and the next cells will wait for it
                    kept.prefetch(block, time + -1, unit, 0, place * ahead + own)
                at = [
                    [(place * _TILE + own, gate, unit * LANES) for gate in range(4)]
                    for own in range(_TILE)
                ]
                sums = _product(
                    program,
                    per_word,
                    [[d_kernel[index] for index in row] for row in at],
                    lambda own, word: seen.repeated(word, place * _TILE + own),
                    lambda word, gate: by_unit[unit, word, gate],
                    [(0, layer.summed * layer.block)],
                )
                for own, gate in itertools.product(range(_TILE), range(4)):
                    d_kernel[at[own][gate]] = sums[own][gate]

    whole_tiles, rest = divmod((layer.seen - skipped) // LANES, _TILE)
    for block in program.range(steps.shape[1] // layer.block):
        for buffer in (d_seen, d_memory, by_unit, seen):
            program.clear(buffer)
        for back in program.range(steps.shape[0]):
            time, first = steps.shape[0] - 1 - back, block * layer.block
            through_cells(block, time)
            for tile in program.range(whole_tiles):
                to_seen(tile, _TILE)
            if rest:
                to_seen(whole_tiles, rest)
            if d_steps:
                for row in program.range(layer.block):
                    for part in program.range(layer.input_vectors):
                        d_steps[time, first + row, part * LANES] = d_seen[row, part * LANES]
            with program.when(time, "==", 0):
                program.clear(seen.reshape(layer.block // per_word, layer.seen))  # the zero state
            with program.when(time, ">", 0):
                gather_seen(outputs, time + -1, first, slot(time), hidden_at)
            gather_seen(steps, time, first, slot(time), 0)
            with program.when(slot(time), "==", 0):
                to_kernel(block, time)


def _product(
    program: Program,
    per_word: int,
    start: Sequence[Sequence[Any]],
    left: Callable[[int, Index], Vector],
    right: Callable[[Index, int], Vector],
    spans: Sequence[tuple[int, int]],
) -> list[list[Vector]]:
    """`start[i][j]` plus the sum of `left(i, word) * right(word, j)` over the spans' words."""
    rows, columns = range(len(start)), range(len(start[0]))
    sums = program.registers(len(rows), len(columns))
    for i, j in itertools.product(rows, columns):
        sums[i, j] = start[i][j]
    height, width = (len(rows), len(columns)) if program.is_wide else (_TILE, 1)
    for some_rows, some_columns in itertools.product(
        itertools.batched(rows, height, strict=True), itertools.batched(columns, width, strict=True)
    ):
        for word in _over(program, spans, per_word, _UNROLL):
            vectors = {j: right(word, j) for j in some_columns}
            for i in some_rows:
                factor = left(i, word)
                for j, vector in vectors.items():
                    if per_word == 1:
                        sums[i, j] += factor * vector
                    else:
                        sums[i, j] = sums[i, j].plus_pair_products(factor, vector)
    return [[sums[i, j] for j in columns] for i in rows]


def _over(
    program: Program, spans: Sequence[tuple[int, int]], size: int, unroll: int = 1
) -> Iterator[Index]:
    """Loops over the numbers of the pieces of `size` that cover each `(start, length)`."""
    joined: list[list[int]] = []
    for start, length in spans:
        end = -(-(start + length) // (size * unroll)) * unroll
        if joined and joined[-1][1] == start // size:
            joined[-1][1] = end
        else:
            joined.append([start // size, end])
    for start, end in joined:
        yield from (place + start for place in program.range(end - start, unroll))


def _along(vector: Vector, per_word: int) -> Vector:
    """As an operand that is summed over its lanes."""
    return vector if per_word == 1 else vector.rounded(vector, range(LANES))


def _across(rows: Sequence[Vector]) -> Vector:
    """One row, or two, as an operand that is summed over rows."""
    if len(rows) == 1:
        return rows[0]
    return rows[0].rounded(rows[1], [lane // 2 + LANES * (lane % 2) for lane in range(2 * LANES)])
