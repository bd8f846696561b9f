"""Compiles what the cases of a batch name, once for each set of options."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sycl_e2e.errors import BuildError
from sycl_e2e.queues.base import HostFunction, Kernel, Queue
from sycl_e2e.queues.sources import translation_unit
from sycl_e2e.suites.kernels.definition import Definition, Point

Code = Mapping[str, Kernel | HostFunction]  # by name
Builds = dict[tuple[str, ...], Code]  # by options


def build(queue: Queue, points: Sequence[Point]) -> Builds:
    wanted: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for point in points:
        wanted[point.options] += point.kernels or point.functions
    return {
        options: compile_source(queue, points[0].definition, list(dict.fromkeys(names)), options)
        for options, names in wanted.items()
    }


def check_source(queue: Queue, definition: Definition) -> None:
    """Raises BuildError if no case can build, whatever it names."""
    options, *others = {point.options for _, point in definition.points()}
    try:
        if not others:  # or the fault may be in some options alone
            compile_source(queue, definition, [], options)
    except BuildError as error:
        if "error:" in str(error):  # a runtime may refuse a sound file with no kernel
            raise


def compile_source(
    queue: Queue, definition: Definition, wanted: list[str], options: Sequence[str]
) -> Code:
    language, path = definition.language, definition.source
    if not path:
        return {}
    source, names = translation_unit(language, path, wanted)
    if language == "host":
        return queue.build_host(source, names, list(options))
    built = queue.build(language, source, names, list(options))
    for kernel, name in zip(wanted, names, strict=True):
        if name not in built:
            raise BuildError(f"{path.name} has no kernel '{kernel}' that this device can run")
    return {kernel: built[name] for kernel, name in zip(wanted, names, strict=True)}
