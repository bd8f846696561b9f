"""Launches and checks one group algorithm; shared by the SYCL and the OpenCL C tests."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sycl_e2e import Context, inputs, oracle
from sycl_e2e.dtypes import DType, Op
from sycl_e2e.oracle import Array, Expected

ALGORITHMS = ("reduce", "inclusive_scan", "exclusive_scan")
WIDTHS = (4, 8, 16, 32, 64)
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """How work-items are divided into groups, such as a work-group into its sub-groups."""

    items: Array  # group after group, each in the order of its lanes
    lengths: Array  # of the groups

    @classmethod
    def of(cls, groups: Sequence[Array]) -> "Layout":
        """Make a layout from the work-items of each group. Leave out the empty groups."""
        return cls(np.concatenate(groups), np.array([len(one) for one in groups if len(one)]))

    def groups(self) -> list[Array]:
        """Return the work-items of each group."""
        return np.split(self.items, np.cumsum(self.lengths)[:-1])

    def by_length(self) -> list[Array]:
        """Return one table for each length of group. A row has the work-items of one group."""
        lengths = self.lengths.repeat(self.lengths)
        distinct = dict.fromkeys(self.lengths.tolist())
        return [self.items[lengths == length].reshape(-1, length) for length in distinct]

    def group_numbers(self) -> Array:
        """Return the number of each work-item's group, as int32."""
        numbers = np.arange(len(self.lengths), dtype=np.int32)
        return numbers.repeat(self.lengths)[np.argsort(self.items)]

    def sizes(self) -> Array:
        """Return the size of each work-item's group."""
        return self.lengths[self.group_numbers()]

    def lanes(self) -> Array:
        """Return each work-item's position in its group."""
        starts = np.cumsum(self.lengths) - self.lengths
        return np.asarray(np.argsort(self.items) - starts[self.group_numbers()])

    def repeated(self, count: int) -> "Layout":
        """Return the layout of `count` work-groups that are each divided like this one."""
        starts = np.arange(count)[:, None] * self.items.size
        return Layout((starts + self.items).ravel(), np.tile(self.lengths, count))


def work_groups(dims: int, most: int) -> list[Shape]:
    """From one item to the device's maximum, with primes and sizes that split a sub-group."""
    shapes: dict[int, list[Shape]] = {
        1: [(size,) for size in (1, 2, 3, 7, 10, 33, 64, 200, 1021, most)],
        2: [(1, 1), (1, 7), (5, 1), (3, 11), (8, 8), (10, 20), (31, 17), (4, most // 4)],
        3: [(1, 1, 1), (3, 1, 2), (2, 3, 5), (7, 5, 1), (4, 4, 4), (5, 7, 11), (2, 4, most // 8)],
    }
    return [shape for shape in shapes[dims] if math.prod(shape) <= most]


def around(width: int, most: int) -> list[Shape]:
    """Work-groups of whole sub-groups, of a partial one, and of both."""
    # The whole ones come first, so that a known failure of the others does not hide them.
    sizes = (width, 4 * width, most, 1, 3, width + 1, 3 * width - 1, 211)
    return [(size,) for size in dict.fromkeys(sizes) if size <= most]


def nearest(ctx: Context, wanted: int) -> int:
    """As in common.hpp: the device's narrowest width from `wanted` up, or else its widest."""
    widths = sorted(int(name[3:]) for name in ctx.features if name.startswith("sg-"))
    return next((width for width in widths if width >= wanted), widths[-1])


def consecutive(size: int, width: int) -> Layout:
    """OpenCL's rule: all sub-groups are whole but the last."""
    return Layout(np.arange(size), np.minimum(width, np.arange(size, 0, -width)))


def ask_layouts(ctx: Context, shapes: list[Shape], width: int, kernel: int) -> dict[int, Layout]:
    """How the device divides each size of work-group, which SYCL leaves open."""
    answers = {size: ctx.output((3, 2, size), np.int32) for (size,) in shapes}
    for size, answer in answers.items():
        ctx.launch(answer, global_size=2 * size, local_size=size, kernel=kernel)
    return {size: _layout(ctx, answer.read(), width) for size, answer in answers.items()}


def _layout(ctx: Context, answer: Array, width: int) -> Layout:
    groups, lanes, sizes = answer[:, 0]
    assert (sizes == width).all(), f"the sub-group size is {sizes[0]}, but {width} was required"
    ctx.check(answer[:, 1], answer[:, 0])  # or one layout could not stand for every work-group
    numbers, counts = np.unique(groups, return_counts=True)
    ctx.check(numbers, np.arange(len(numbers)))
    assert counts.max() <= width, f"a sub-group has {counts.max()} items; its size is {width}"
    order, starts = np.lexsort((lanes, groups)), np.cumsum(counts) - counts
    ctx.check(lanes[order], np.arange(len(lanes)) - starts.repeat(counts))
    return Layout(order, counts)


@dataclass(frozen=True)
class Collective:
    algorithm: str
    op: Op
    dtype: DType
    init: bool = False
    width: int | None = None  # of the sub-groups; None for whole work-groups
    source: DType | None = None  # the type of the inputs, if narrower than the result
    layouts: Mapping[int, Layout] | None = None  # by work-group size; None for OpenCL's rule

    def over_group(self, ctx: Context, shapes: list[Shape]) -> None:
        by_name = {self._name(shape): shape for shape in shapes}
        for name, pattern in ctx.subcases(size=by_name, pattern=self.patterns):
            shape = by_name[name]
            size = math.prod(shape)
            groups, grid = self._grid(shape, self.width or size)
            layout = self._layout(size).repeated(groups)
            values, init = self.operands(ctx, layout, pattern)
            out = ctx.output((groups, size), self.dtype)
            source = ctx.input(values.reshape(groups, size))
            start = source  # which a kernel without an initial value ignores
            if self.init:
                start = ctx.input(init.reshape(groups, size))
            ctx.launch(source, start, out, global_size=grid, local_size=shape)
            self.check(ctx, out.read().ravel(), layout, values, init)

    def operands(self, ctx: Context, layout: Layout, pattern: str) -> tuple[Array, Array]:
        """Draw a value and an initial value for each work-item of a layout."""
        values = np.empty(layout.items.size, (self.source or self.dtype).numpy)
        init = np.zeros(layout.items.size, self.dtype.numpy)
        for members in layout.by_length():
            rows, length = members.shape
            values[members], first = self.draw(ctx, rows, length, pattern)
            if first is not None:
                init[members] = first[:, None]
        return values, init

    def check(self, ctx: Context, got: Array, layout: Layout, values: Array, init: Array) -> None:
        """Compare each work-item's result with the oracle's, for the group that the item is in."""
        for members in layout.by_length():
            first = init[members[:, 0]] if self.init else None
            ctx.check(got[members], self.expect(values[members], first))

    def joint(self, ctx: Context, shapes: list[Shape]) -> None:
        for shape, length, pattern, in_place in self._joint_subcases(ctx, shapes):
            size = math.prod(shape)
            groups, grid = self._grid(shape, length)
            layout, sub_group = self._layout(size), np.empty(size, int)
            per_group = len(layout.lengths)
            sub_group[layout.items] = np.arange(per_group).repeat(layout.lengths)
            row = (np.arange(groups)[:, None] * per_group + sub_group).ravel()
            values, first = self.draw(ctx, groups * per_group, length, pattern)
            source = ctx.inout(values) if in_place else ctx.input(values)
            results = row.size if self.algorithm == "reduce" else values.shape
            out = source if in_place else ctx.output(results, self.dtype)
            starts = ctx.input((row * length).astype(np.int32))
            ctx.launch(
                *(
                    source,
                    source if first is None else ctx.input(first[row]),
                    out,
                    starts,
                    np.int32(length),
                ),
                global_size=grid,
                local_size=shape,
            )
            expected = self.expect(values, first)
            ctx.check(out, expected[row, 0] if self.algorithm == "reduce" else expected)

    @property
    def patterns(self) -> tuple[str, ...]:
        return inputs.patterns(self.op, self.source or self.dtype)

    def _name(self, shape: Shape) -> str:
        partial = self.width and shape[0] % self.width
        return f"{'partial,' if partial else ''}size={'x'.join(map(str, shape))}"

    def _joint_subcases(
        self, ctx: Context, shapes: list[Shape]
    ) -> Iterator[tuple[Shape, int, str, bool]]:
        """Ranges shorter than the group, equal to it, one off a multiple, and many times it."""
        pairs: list[tuple[Shape, int]] = []
        for turn, shape in enumerate(shapes):
            items = min(self.width or math.inf, math.prod(shape))
            lengths = (3 * items + 1, items + 1, items * items + 2, 2 * items - 1, items, items - 1)
            pairs.append((shape, int(min(lengths[turn % len(lengths)], items + 1030))))
        # Without an initial value, the result of reducing an empty range is not specified.
        pairs += [
            (shapes[3], 1),
            *([(shapes[3], 0)] if self.init or self.algorithm != "reduce" else []),
        ]
        by_name = {f"{self._name(shape)},length={n}": (shape, n) for shape, n in pairs}
        aliasing = self.algorithm != "reduce" and self.source is None
        modes = [*self.patterns, *["in_place"] * aliasing]
        for name, mode in ctx.subcases(range=by_name, mode=modes):
            yield *by_name[name], "exact" if mode == "in_place" else mode, mode == "in_place"

    def _grid(self, shape: Shape, length: int) -> tuple[int, Shape]:
        """Enough groups to cover every position, laid out in all dimensions."""
        rows = inputs.rows_needed(self.op, self.dtype, length + self.init)
        counts = {1: (rows,), 2: (math.ceil(rows / 3), 3), 3: (2, math.ceil(rows / 4), 2)}[
            len(shape)
        ]
        return math.prod(counts), tuple(n * size for n, size in zip(counts, shape, strict=True))

    def _layout(self, size: int) -> Layout:
        return self.layouts[size] if self.layouts else consecutive(size, self.width or size)

    def draw(
        self, ctx: Context, rows: int, length: int, pattern: str
    ) -> tuple[Array, Array | None]:
        # The initial value is drawn as one more term, so that it can be the decisive one.
        terms = inputs.draw(
            ctx.rng, self.op, self.source or self.dtype, (rows, length + self.init), pattern
        )
        if not self.init:
            return terms, None
        return terms[:, 1:], terms[:, 0].astype(self.dtype.numpy)

    def expect(self, values: Array, init: Array | None) -> Expected:
        values = values.astype(self.dtype.numpy, copy=False)
        if self.algorithm == "reduce":
            return oracle.reduce(self.op, values, init=init)[:, None]
        return oracle.scan(self.op, values, init=init, exclusive=self.algorithm == "exclusive_scan")


def check_sequence(ctx: Context, form: str, op: Op, dtype: DType) -> None:
    """Three collectives in one kernel, each on its own plane of the input."""
    algorithms = ALGORITHMS if form == "back_to_back" else ("reduce",) * 3
    for (size,) in ctx.subcases(size=work_groups(1, ctx.max_work_group_size)):
        groups = inputs.rows_needed(op, dtype, size)
        values = np.stack([inputs.draw(ctx.rng, op, dtype, (groups, size)) for _ in algorithms])
        out, plane = ctx.output(values.shape, dtype), groups * size
        scalars = np.int32(plane), np.int32(len(algorithms))
        ctx.launch(ctx.input(values), out, *scalars, global_size=plane, local_size=size)
        for algorithm, got, terms in zip(algorithms, out.read(), values, strict=True):
            ctx.check(got, Collective(algorithm, op, dtype).expect(terms, None))
