"""Writes a trace as one SYCL program, which reproduces the failure."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence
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
from sycl_e2e.shrinking.literals import as_plain_numbers, braces, string, type_name
from sycl_e2e.shrinking.trace import Check, Launch, Memory, Trace

# In bytes. The buffers of a kernel test have the same guard bands and alignment.
_GUARD = 1024
_ALIGNMENT = 64
_MOST_VALUES = 100_000  # that the program may list for one buffer
_LONGEST_LIST_WITHOUT_FILL = 16  # a longer buffer may be filled with its commonest value
_LONGEST_GAP_IN_A_COPY = 16  # values that lie further apart are uploaded by separate copies
_LONGEST_LIST_OF_EQUAL_VALUES = 8
_LONGEST_ONE_LINE_SUBMIT = 89  # characters in the body of the command group


@dataclass(frozen=True)
class Reproducer:
    """A C++ program that repeats a trace, with the choices of how to write and build it."""

    trace: Trace
    device: Device
    flags: list[str]  # the user's, for SYCL kernels
    at_run_time: bool  # whether SYCL kernels are compiled as the program runs, or along with it
    prune: bool  # whether to leave out the code that the kernels do not use
    runs: int  # more than 1 for a failure that comes and goes
    alarm: int = 0  # seconds after which the program counts as hung

    @property
    def options(self) -> list[str]:
        """Return the options for the kernels' compiler, except for macros and include paths.

        The macros and the user's own headers are written into the source.
        """
        return sources.sort_options(self._all_options).rest

    def text(self, report: list[str]) -> str:
        """Return the program's complete C++ source, with the report as a comment at the top."""
        trace = self.trace
        source, names = self._kernel_source()
        statements = [*self._set_up(), *self._make_kernels(names), *self._run_kernels()]
        body = textwrap.indent("\n".join(statements), "  ", lambda line: not line.startswith("#"))

        # A backslash at the end of a comment would hide the next line.
        lines = [f"// {line}".rstrip("\\ ") for line in report]
        lines += [f"#include <{header}>" for header in self._headers()]
        if trace.check and not literals.is_integer(as_plain_numbers(trace.check.got).dtype):
            lines.append("#pragma float_control(precise, on)")
        if self.at_run_time or trace.language == "opencl":
            lines.append(f"const char *source = {_raw_string(source)};")
        else:
            lines.append(source)
        if trace.check:
            lines += ["int main() {", body]
        else:
            lines += [
                "int main() try {",
                body,
                "} catch (const std::exception &error) {",
                "  return std::puts(error.what()), 1;",
            ]
        lines.append("}\n")
        return "\n".join(lines)

    @property
    def _all_options(self) -> list[str]:
        """Return the test's compiler options, after the user's flags if the kernels are SYCL."""
        if self.trace.language == "sycl":
            return [*self.flags, *self.trace.options]
        return list(self.trace.options)

    def _headers(self) -> list[str]:
        """Return the names of the headers that `main` needs."""
        headers = ["sycl/sycl.hpp"]
        if self.trace.language == "opencl":
            headers.append("dlfcn.h")
        if not self.trace.check:
            headers += ["csignal", "unistd.h"]
        return headers

    def _kernel_source(self) -> tuple[str, list[str]]:
        """Return the kernels' source with its headers inlined, and the kernels' names in it."""
        trace = self.trace
        options = sources.sort_options(self._all_options)
        if trace.generated:
            text = f'#include "{trace.path}"\n{trace.generated}'
            names = trace.kernels
        else:
            text, names = translation_unit(trace.language, trace.path, trace.kernels)
        text = options.directives + text
        if trace.language == "sycl":
            features = self.device.features
            sizes = [name.removeprefix("sg-") for name in features if name.startswith("sg-")]
            text = f"#define SYCL_E2E_SUB_GROUP_SIZES {','.join(sizes)}\n{text}"
        text = sources.inlined(text, options.folders)
        if self.prune:
            # In OpenCL C, a macro renames each kernel, so both of its names are in use.
            text = sources.pruned(text, [*names, *trace.kernels])
        return text.strip(), names

    def _set_up(self) -> Iterator[str]:
        """Yield the C++ that opens the queue, and that catches a crash or a hang if need be."""
        yield _snippet("start", driver=string(self.device.driver))
        if not self.trace.check:
            yield _snippet("signals")
        if self.alarm:
            yield f"alarm({self.alarm});"

    def _make_kernels(self, names: list[str]) -> Iterator[str]:
        """Yield the C++ that builds the named kernels, as `kernel1`, `kernel2` and so on."""
        context = "queue.get_context()"
        if self.trace.language == "opencl":
            yield _snippet("opencl", options=string(" ".join(self.options)))
        elif self.at_run_time:
            properties = []
            if names:
                properties.append(_build_property("registered_names", names))
            if self.options:
                properties.append(_build_property("build_options", self.options))
            yield _snippet("sycl", properties=", ".join(properties))

        for number, name in enumerate(names, 1):
            if self.trace.language == "opencl":
                native = f"CL(clCreateKernel)(program, {string(name)}, 0)"
                kernel = f"sycl::make_kernel<opencl>({native}, {context})"
            elif self.at_run_time:
                kernel = f"bundle.ext_oneapi_get_kernel({string(name)})"
            else:
                bundle = f"syclex::get_kernel_bundle<::{name}, sycl::bundle_state::executable>"
                kernel = f"{bundle}({context}).ext_oneapi_get_kernel<::{name}>()"
            yield f"sycl::kernel kernel{number} = {kernel};"

    def _run_kernels(self) -> Iterator[str]:
        """Yield the C++ that allocates the buffers, and makes the launches `self.runs` times."""
        trace = self.trace
        names = {memory: f"{memory.role}{n}" for n, memory in enumerate(trace.memories, 1)}
        offsets, sizes = _lay_out(trace.memories)
        for kind, size in sizes.items():
            allocation = f"sycl::aligned_alloc_{kind}<char>({_ALIGNMENT}, {size}, queue)"
            yield f"char *{kind} = {allocation}; // the buffers, amid poison"
        for element, memories in itertools.groupby(trace.memories, _element_type):
            pointers = [
                f"*{names[memory]} = ({element} *)({memory.kind} + {offsets[memory]})"
                for memory in memories
            ]
            yield f"{element} {', '.join(pointers)};"

        one_run = list(self._one_run(names, sizes))
        if self.runs > 1:
            yield f"for (int run = 1; run <= {self.runs}; ++run) {{"
            yield textwrap.indent("\n".join(one_run), "  ")
            yield "}"
        else:
            yield from one_run
        if not trace.check:
            yield 'std::puts("no failure");'

    def _one_run(self, names: dict[Memory, str], sizes: dict[str, int]) -> Iterator[str]:
        """Yield the C++ that fills memory with a marker byte, uploads, launches and checks.

        `names` has each buffer's C++ variable. `sizes` has the bytes allocated of each kind of
        memory.
        """
        trace = self.trace
        for kind, size in sizes.items():
            yield f"queue.memset({kind}, {trace.poison:#x}, {size});"
        for memory, name in names.items():
            if memory.role in ("input", "inout"):
                yield from _upload(name, as_plain_numbers(memory.values))
        for launch in trace.launches:
            yield _submit(launch, trace.kernels, names)
        if trace.check:
            yield from _compare(trace.check, names[trace.check.memory], self.runs)
        elif trace.launches:
            yield "queue.wait_and_throw();"


def _snippet(name: str, **values: str) -> str:
    """Return the named section of pieces.cpp, with its `$variables` replaced by the values."""
    text = Path(__file__).with_name("pieces.cpp").read_text()
    _, _, from_section = text.partition(f"//: {name}\n")
    section, _, _ = from_section.partition("//: ")
    return Template(section.rstrip()).substitute(values)


def _raw_string(text: str) -> str:
    """Return the text as a C++ raw string, with a delimiter that does not occur in the text."""
    delimiter = ""
    while f'){delimiter}"' in text:
        delimiter += "_"
    return f'R"{delimiter}({text}){delimiter}"'


def _build_property(name: str, words: list[str]) -> str:
    """Return the C++ for a property of `syclex::build` that holds one or more strings."""
    argument = ", ".join(map(string, words))
    if len(words) > 1:
        argument = "std::vector<std::string>{" + argument + "}"
    return f"syclex::{name}({argument})"


def _element_type(memory: Memory) -> str:
    """Return the C++ type with which the program spells the buffer's elements."""
    return type_name(as_plain_numbers(memory.values).dtype)


def _lay_out(memories: list[Memory]) -> tuple[dict[Memory, int], dict[str, int]]:
    """Place the buffers, between guard bands, in one allocation for each kind of memory.

    Return each buffer's offset in its allocation, and each allocation's size. Both are in bytes.
    """
    offsets: dict[Memory, int] = {}
    sizes: dict[str, int] = {}
    for memory in memories:
        offsets[memory] = sizes.get(memory.kind, 0) + _GUARD
        blocks = (memory.values.nbytes + _ALIGNMENT - 1) // _ALIGNMENT
        sizes[memory.kind] = offsets[memory] + blocks * _ALIGNMENT + _GUARD
    return offsets, sizes


def _upload(name: str, values: Array) -> Iterator[str]:
    """Yield the C++ that writes the values into the named buffer.

    If most values of a long buffer are equal, fill the buffer first and list only the others.
    """
    spans = [np.arange(values.size)]  # the indices that each copy must cover
    if values.size > _LONGEST_LIST_WITHOUT_FILL:
        bits = values.view(f"u{values.itemsize}")
        distinct, first_indices, counts = np.unique(bits, return_index=True, return_counts=True)
        commonest = counts.argmax()
        if 2 * counts[commonest] > values.size:
            filler = literals.scalar(values[first_indices[commonest]])
            yield f"queue.fill({name}, {filler}, {values.size});"
            others = np.flatnonzero(bits != distinct[commonest])
            after_gaps = np.flatnonzero(np.diff(others) > _LONGEST_GAP_IN_A_COPY) + 1
            spans = np.split(others, after_gaps)
    _refuse_too_many_values(sum(span.size for span in spans))
    for span in spans:
        if not span.size:
            continue
        start = span[0]
        stop = span[-1] + 1
        listed = f"std::vector<{type_name(values.dtype)}>{braces(values[start:stop])}.data()"
        yield f"queue.copy({listed}, {_plus(name, start)}, {stop - start}).wait();"


def _submit(launch: Launch, kernels: list[str], names: dict[Memory, str]) -> str:
    """Return the C++ `queue.submit` statement that makes the launch.

    `kernels` has the names of all the program's kernels, and `names` each buffer's C++ variable.
    """
    arguments = ", ".join(_argument(arg, names) for arg in launch.args)
    ranges = f"{_range(launch.items)}, {_range(launch.group)}"
    kernel = f"kernel{kernels.index(launch.kernel) + 1}"
    set_args = f"h.set_args({arguments});"
    parallel_for = f"h.parallel_for(sycl::nd_range<{len(launch.items)}>({ranges}), {kernel});"
    body = f" {set_args} {parallel_for} "
    if len(body) > _LONGEST_ONE_LINE_SUBMIT:
        body = f"\n  {set_args}\n  {parallel_for}\n"
    return "queue.submit([&](sycl::handler &h) {" + body + "});"


def _argument(arg: Memory | LocalMemory | np.generic, names: dict[Memory, str]) -> str:
    """Return the C++ expression for one argument of a kernel.

    `names` has each buffer's C++ variable.
    """
    if isinstance(arg, LocalMemory):
        return f"syclex::work_group_memory<char[]>({arg.size}, h)"
    if isinstance(arg, Memory):
        return names[arg]
    return literals.scalar(arg)


def _range(extents: Sequence[int]) -> str:
    """Return the C++ for a `sycl::range`: `8` for one extent, and `{8, 4}` for several."""
    text = ", ".join(map(str, extents))
    if len(extents) > 1:
        return "{" + text + "}"
    return text


def _compare(check: Check, name: str, runs: int) -> Iterator[str]:
    """Yield the C++ that reads the named buffer, and exits 1 if a checked element is wrong.

    `runs` is how many times the program repeats its launches.
    """
    got = as_plain_numbers(check.got)
    _refuse_too_many_values(got.size)
    element = type_name(got.dtype)
    expected = check.expected.value
    allowed = check.expected.allowed
    if literals.is_integer(got.dtype):
        initializer = _vector_initializer(expected.astype(got.dtype))
        yield f"std::vector<{element}> got({got.size}), expected{initializer};"
        shown = "+got[i]"  # the plus prints a char as a number
        is_right = "got[i] == expected[i]"
    else:
        yield f"std::vector<{element}> got({got.size});"
        initializer = _vector_initializer(expected.astype(np.longdouble))
        yield f"std::vector<long double> expected{initializer};"
        shown = "double(got[i])"
        is_right = "double(got[i]) == expected[i]"
        if allowed is not None and allowed.any():
            initializer = _vector_initializer(allowed.astype(np.longdouble))
            yield f"std::vector<long double> allowed{initializer};"
            is_right += f" || std::abs({shown} - expected[i]) <= allowed[i]"
        if np.isnan(expected).any():
            is_right += f" || (std::isnan({shown}) && std::isnan(expected[i]))"
        yield "std::cout.precision(17);"

    yield f"queue.copy({_plus(name, check.start)}, got.data(), {got.size}).wait();"
    yield "int i = 0; // the first wrong element, or else the last"
    yield f"while (i < {got.size - 1} && ({is_right})) ++i;"
    where = f'"{name}[" << {_plus("i", check.start)}'
    if runs > 1:
        yield f"if (run < {runs} && ({is_right})) continue;"
        where = f'"run " << run << ": " << {where}'
    yield f'std::cout << {where} << "]: got " << {shown} << ", expected " << +expected[i] << "\\n";'
    yield f"return {is_right} ? 0 : 1;"


def _vector_initializer(values: Array) -> str:
    """Return the C++ that gives a `std::vector` these values: a list, or a count and one value."""
    if values.size > _LONGEST_LIST_OF_EQUAL_VALUES and (values == values[0]).all():
        return f"({values.size}, {literals.number(values[0])})"
    return braces(values)


def _plus(name: str, offset: int) -> str:
    """Return the C++ for a variable plus an offset: `a + 2`, `a - 2`, or only `a` for 0."""
    if offset > 0:
        return f"{name} + {offset}"
    if offset < 0:
        return f"{name} - {-offset}"
    return name


def _refuse_too_many_values(count: int) -> None:
    """Raise UsageError if the program would have to list more values than the limit."""
    if count > _MOST_VALUES:
        raise UsageError(
            f"the smallest failure that was found would list {count:,} values, and the limit is "
            f"{_MOST_VALUES:,}; give the test a smaller subcase, or a longer --max-time"
        )
