"""Writes a trace as one SYCL program."""

import itertools
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import Template

import numpy as np

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Device
from sycl_e2e.oracle import Array
from sycl_e2e.queues.base import LocalMemory
from sycl_e2e.queues.sources import translation_unit
from sycl_e2e.shrinking import literals, sources
from sycl_e2e.shrinking.literals import braces, plain, string, type_name
from sycl_e2e.shrinking.trace import Check, Launch, Memory, Trace

_GUARD, _ALIGNMENT = 1024, 64  # as the suite's buffers have
_MOST_VALUES = 100_000


@dataclass(frozen=True)
class Program:
    """The choices that a trace leaves open."""

    trace: Trace
    device: Device
    flags: list[str]  # the user's, for SYCL kernels
    at_run_time: bool  # whether SYCL kernels are compiled then, or along with the program
    prune: bool
    runs: int  # more than 1 for a failure that comes and goes
    alarm: int = 0  # seconds after which it has hung

    @property
    def options(self) -> list[str]:
        """For the kernels' compiler. Macros and the user's own headers are in the source."""
        return sources.sort_options(self._given).rest

    def text(self, report: list[str]) -> str:
        trace, (source, names) = self.trace, self._source()
        embedded = self.at_run_time or trace.language == "opencl"
        headers = ["sycl/sycl.hpp", *["dlfcn.h"] * (trace.language == "opencl")]
        headers += [] if trace.check else ["csignal", "unistd.h"]
        floats = trace.check and not literals.is_integer(plain(trace.check.got).dtype)
        tag = next(tag for n in itertools.count() if f'){(tag := "_" * n)}"' not in source)
        body = "\n".join([*self._start(), *self._kernels(names), *self._runs()])
        lines = [
            *(f"// {line}".rstrip("\\ ") for line in report),
            *(f"#include <{header}>" for header in headers),
            *["#pragma float_control(precise, on)"] * bool(floats),
            f'const char *source = R"{tag}({source}){tag}";' if embedded else source,
            "int main() {" if trace.check else "int main() try {",
            textwrap.indent(body, "  ", lambda line: not line.startswith("#")),
            *([] if trace.check else ["} catch (const std::exception &error) {"]),
            *([] if trace.check else ["  return std::puts(error.what()), 1;"]),
            "}\n",
        ]
        return "\n".join(lines)

    @property
    def _given(self) -> list[str]:
        return [*self.flags * (self.trace.language == "sycl"), *self.trace.options]

    def _source(self) -> tuple[str, list[str]]:
        trace, (start, folders, _) = self.trace, sources.sort_options(self._given)
        if trace.generated:
            text, names = f'#include "{trace.path}"\n{trace.generated}', trace.kernels
        else:
            text, names = translation_unit(trace.language, trace.path, trace.kernels)
        if trace.language == "sycl":
            widths = (name[3:] for name in self.device.features if name.startswith("sg-"))
            start = f"#define SYCL_E2E_SUB_GROUP_SIZES {','.join(widths)}\n{start}"
        text = sources.inlined(start + text, folders)
        wanted = [*names, *trace.kernels]  # in OpenCL C, a macro renames each kernel
        return (sources.pruned(text, wanted) if self.prune else text).strip(), names

    def _start(self) -> Iterator[str]:
        yield _piece("start", driver=string(self.device.driver))
        if not self.trace.check:
            yield _piece("signals")
        if self.alarm:
            yield f"alarm({self.alarm});"

    def _kernels(self, names: list[str]) -> Iterator[str]:
        context = "queue.get_context()"
        if self.trace.language == "opencl":
            yield _piece("opencl", options=string(" ".join(self.options)))
            made = "sycl::make_kernel<opencl>(CL(clCreateKernel)(program, {}, 0), {})"
            kernels = [made.format(string(name), context) for name in names]
        elif self.at_run_time:
            lists = {"registered_names": names, "build_options": self.options}
            wanted = ", ".join(_property(key, words) for key, words in lists.items() if words)
            yield _piece("sycl", properties=wanted)
            kernels = [f"bundle.ext_oneapi_get_kernel({string(name)})" for name in names]
        else:
            made = "syclex::get_kernel_bundle<::{0}, sycl::bundle_state::executable>({1})"
            kernels = [f"{made}.ext_oneapi_get_kernel<::{{0}}>()".format(n, context) for n in names]
        yield from (f"sycl::kernel kernel{n} = {made};" for n, made in enumerate(kernels, 1))

    def _runs(self) -> Iterator[str]:
        trace = self.trace
        names = {memory: f"{memory.role}{n}" for n, memory in enumerate(trace.memories, 1)}
        places, sizes = _places(trace.memories)
        for kind, size in sizes.items():
            allocation = f"sycl::aligned_alloc_{kind}<char>({_ALIGNMENT}, {size}, queue)"
            yield f"char *{kind} = {allocation}; // the buffers, amid poison"
        for element, alike in itertools.groupby(names, lambda m: type_name(plain(m.values).dtype)):
            pointers = (f"*{names[m]} = ({element} *)({m.kind} + {places[m]})" for m in alike)
            yield f"{element} {', '.join(pointers)};"
        once = [f"queue.memset({kind}, {trace.poison:#x}, {size});" for kind, size in sizes.items()]
        for memory, name in names.items():
            once += _upload(name, plain(memory.values)) if memory.role.startswith("in") else []
        once += [_launch(launch, trace.kernels, names) for launch in trace.launches]
        if trace.check:
            once += _check(trace.check, names[trace.check.memory], self.runs)
        else:
            once += ["queue.wait_and_throw();"] * bool(trace.launches)
        if self.runs > 1:
            yield f"for (int run = 1; run <= {self.runs}; ++run) {{"
            yield from (textwrap.indent("\n".join(once), "  "), "}")
        else:
            yield from once
        if not trace.check:
            yield 'std::puts("no failure");'


def _piece(name: str, **values: str) -> str:
    text = Path(__file__).with_name("pieces.cpp").read_text().partition(f"//: {name}\n")[2]
    return Template(text.partition("//: ")[0].rstrip()).substitute(values)


def _property(name: str, words: list[str]) -> str:
    listed = ", ".join(map(string, words))
    return f"syclex::{name}({f'std::vector<std::string>{{{listed}}}' if words[1:] else listed})"


def _places(memories: list[Memory]) -> tuple[dict[Memory, int], dict[str, int]]:
    """Where each buffer starts in the allocation of its kind, and the sizes of those."""
    places: dict[Memory, int] = {}
    sizes: dict[str, int] = {}
    for memory in memories:
        places[memory] = sizes.get(memory.kind, 0) + _GUARD
        padded = -(-memory.values.nbytes // _ALIGNMENT) * _ALIGNMENT
        sizes[memory.kind] = places[memory] + padded + _GUARD
    return places, sizes


def _upload(name: str, values: Array) -> Iterator[str]:
    """A long buffer is filled with its commonest value, and only the others are listed."""
    element, bits = type_name(values.dtype), values.view(f"u{values.itemsize}")
    spans = [np.arange(values.size)]
    if values.size > 16:
        distinct, firsts, counts = np.unique(bits, return_index=True, return_counts=True)
        if 2 * counts.max() > values.size:
            common = literals.scalar(values[firsts[counts.argmax()]])
            yield f"queue.fill({name}, {common}, {values.size});"
            others = np.flatnonzero(bits != distinct[counts.argmax()])
            spans = np.split(others, np.flatnonzero(np.diff(others) > 16) + 1)
    _require_few(sum(span.size for span in spans))
    for start, last in (span[[0, -1]] for span in spans if span.size):
        listed = f"std::vector<{element}>{braces(values[start : last + 1])}.data()"
        yield f"queue.copy({listed}, {_offset(name, start)}, {last + 1 - start}).wait();"


def _launch(launch: Launch, kernels: list[str], names: dict[Memory, str]) -> str:
    def argument(arg: Memory | LocalMemory | np.generic) -> str:
        if isinstance(arg, LocalMemory):
            return f"syclex::work_group_memory<char[]>({arg.size}, h)"
        return names[arg] if isinstance(arg, Memory) else literals.scalar(arg)

    dims, kernel = len(launch.items), f"kernel{kernels.index(launch.kernel) + 1}"
    extents = (", ".join(map(str, sizes)) for sizes in (launch.items, launch.group))
    ranges = ", ".join(f"{{{sizes}}}" if dims > 1 else sizes for sizes in extents)
    steps = [
        f"h.set_args({', '.join(map(argument, launch.args))});",
        f"h.parallel_for(sycl::nd_range<{dims}>({ranges}), {kernel});",
    ]
    body = f" {' '.join(steps)} "
    body = body if len(body) < 90 else "".join(f"\n  {step}" for step in steps) + "\n"
    return f"queue.submit([&](sycl::handler &h) {{{body}}});"


def _check(check: Check, name: str, runs: int) -> Iterator[str]:
    got, value, allowed = plain(check.got), check.expected.value, check.expected.allowed
    _require_few(got.size)
    element, right = type_name(got.dtype), "got[i] == expected[i]"
    if literals.is_integer(got.dtype):
        expected = _contents(value.astype(got.dtype))
        yield f"std::vector<{element}> got({got.size}), expected{expected};"
        shown = "+got[i]"
    else:
        yield f"std::vector<{element}> got({got.size});"
        yield f"std::vector<long double> expected{_contents(value.astype(np.longdouble))};"
        shown, right = "double(got[i])", "double(got[i]) == expected[i]"
        if allowed is not None and allowed.any():
            yield f"std::vector<long double> allowed{_contents(allowed.astype(np.longdouble))};"
            right += f" || std::abs({shown} - expected[i]) <= allowed[i]"
        if np.isnan(value).any():
            right += f" || (std::isnan({shown}) && std::isnan(expected[i]))"
        yield "std::cout.precision(17);"
    yield f"queue.copy({_offset(name, check.start)}, got.data(), {got.size}).wait();"
    yield "int i = 0; // the first wrong element, or else the last"
    yield f"while (i < {got.size - 1} && ({right})) ++i;"
    if runs > 1:
        yield f"if (run < {runs} && ({right})) continue;"
    where = '"run " << run << ": " << ' * (runs > 1) + f'"{name}[" << {_offset("i", check.start)}'
    yield f'std::cout << {where} << "]: got " << {shown} << ", expected " << +expected[i] << "\\n";'
    yield f"return {right} ? 0 : 1;"


def _contents(values: Array) -> str:
    """Of a std::vector."""
    alike = values.size > 8 and (values == values[0]).all()
    return f"({values.size}, {literals.number(values[0])})" if alike else braces(values)


def _offset(name: str, by: int) -> str:
    return f"{name} {'-' if by < 0 else '+'} {abs(by)}" if by else name


def _require_few(values: int) -> None:
    if values > _MOST_VALUES:
        raise UsageError(
            f"the smallest failure that was found would list {values:,} values, and the limit is "
            f"{_MOST_VALUES:,}; give the test a smaller subcase, or a longer --max-time"
        )
