"""Compiles the kernels or host functions of a batch of cases, once for each set of options."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sycl_e2e.errors import BuildError
from sycl_e2e.queues.base import HostFunction, Kernel, Queue
from sycl_e2e.queues.sources import translation_unit
from sycl_e2e.suites.kernels.definition import Definition, Point

Code = Mapping[str, Kernel | HostFunction]  # by name
Builds = dict[tuple[str, ...], Code]  # by options


def build(queue: Queue, points: Sequence[Point]) -> Builds:
    """Compile the kernels or host functions of cases that have one source.

    Each of the `points` has one case's axis values. Return the code by options, then by name.
    """
    wanted: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for point in points:
        wanted[point.options] += point.kernels or point.functions
    builds: Builds = {}
    for options, names in wanted.items():
        distinct_names = list(dict.fromkeys(names))
        builds[options] = compile_source(queue, points[0].definition, distinct_names, options)
    return builds


def check_source(queue: Queue, definition: Definition) -> None:
    """Compile the test's source with no kernel. Raise BuildError if the source itself is faulty.

    Do nothing if the test's cases differ in their compiler options.
    """
    options, *others = {point.options for _, point in definition.points()}
    if others:  # the fault may be in only some of the options
        return
    try:
        compile_source(queue, definition, [], options)
    except BuildError as error:
        if "error:" in str(error):  # a runtime may refuse a sound file with no kernel
            raise


def compile_source(
    queue: Queue, definition: Definition, wanted: list[str], options: Sequence[str]
) -> Code:
    """Compile the test's source file, and return the wanted kernels or host functions by name."""
    language = definition.language
    path = definition.source
    if not path:
        return {}
    source, names = translation_unit(language, path, wanted)
    if language == "host":
        return queue.build_host(source, names, list(options))
    built = queue.build(language, source, names, list(options))
    kernels = {}
    for kernel, name in zip(wanted, names, strict=True):
        if name not in built:
            raise BuildError(f"{path.name} has no kernel '{kernel}' that this device can run")
        kernels[kernel] = built[name]
    return kernels
