"""Notes which kernels a test launches and which lines it prints, to compare it with its pieces."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from sycl_e2e.model.cuts import UnsafeSplitError
from sycl_e2e.text import counted

SHARED = ";"  # stands for what every case of a split test runs; no statement has this name
_WHOLE = ""  # the name under which the whole test is observed
# Lines of the runtime's trace.
_CREATED = re.compile(
    r"<--- urKernelCreate\(.*pKernelName = \w+ \((?P<name>.*?)\), .*\((?P<handle>0x\w+)\)\) ->"
)
_LAUNCHED = re.compile(r"<--- ur\w*KernelLaunch\w*\(.*?hKernel = (?P<handle>0x\w+)")
# The compiler numbers a function's lambdas and local types, so a piece has other numbers.
_NUMBERING = re.compile(r"(?<=E)\d+(?=_)|(?<=\$_)\d+")


class Observer:
    """Watches the programs of one case. The whole test is the case with no name."""

    def __init__(self, folder: str, case: str) -> None:
        self._file = Path(folder, hashlib.sha256(case.encode()).hexdigest())
        self._traces: list[Path] = []
        self._lines = Counter[str]()

    def environment(self) -> dict[str, str]:
        """Return the variables that make one more process log its kernel launches to a new file.

        The runtime's own trace sees every launch, on any backend.
        """
        self._traces.append(self._file.with_suffix(f".{len(self._traces)}"))
        return {
            "UR_ENABLE_LAYERS": "UR_LAYER_TRACING",
            "UR_LOG_TRACING": f"level:info;output:file,{self._traces[-1]}",
        }

    def printed(self, text: str) -> None:
        """Count the lines that a program has printed, except for blank ones."""
        self._lines.update(line for line in text.splitlines() if line.strip())

    def save(self) -> None:
        """Write the counts of launched kernels and printed lines to a file. Delete the traces."""
        kernels = Counter[str]()
        for trace in filter(Path.exists, self._traces):
            kernels.update(_launched_kernels(trace))
            trace.unlink()
        self._file.write_text(json.dumps({"kernel": kernels, "line": self._lines}))

    def seen(self, what: str) -> Counter[str]:
        """Return the saved counts of each kernel, if `what` is "kernel", or of each "line"."""
        if not self._file.exists():
            return Counter()
        return Counter(json.loads(self._file.read_text())[what])


def _launched_kernels(trace: Path) -> Iterator[str]:
    """Yield the kernel's name for each launch in a trace file of the runtime."""
    names = {}  # by handle
    with trace.open(errors="replace") as lines:
        for line in lines:
            if created := _CREATED.search(line):
                names[created["handle"]] = _NUMBERING.sub("", created["name"])
            elif launched := _LAUNCHED.search(line):
                yield names.get(launched["handle"], "a native kernel")


def compare(folder: str, cases: list[str]) -> str:
    """Check that a split test's cases together launch the same kernels as the whole test.

    If the test launches none, compare the printed lines. Return a phrase that says what matched,
    or raise UnsafeSplitError.
    """
    what = "kernel"
    if not Observer(folder, _WHOLE).seen("kernel"):
        what = "line"
    whole = Observer(folder, _WHOLE).seen(what)
    shared = Observer(folder, SHARED).seen(what)
    if whole == shared:
        raise UnsafeSplitError("its statements launch no kernel and print no line to compare")
    # What every case runs counts only once, or its repeats could hide something that is missing.
    together = shared.copy()
    for case in cases:
        together.update(Observer(folder, case).seen(what))
        together.subtract(shared)
    for name in whole | together:
        if whole[name] != together[name]:
            raise UnsafeSplitError(
                f"the whole has the {what} `{name}` {counted(whole[name], 'time')}, "
                f"and the pieces {counted(together[name], 'time')}"
            )
    if what == "line":
        return f"print the same {counted(whole.total(), 'line')}"
    return f"launch the same {counted(len(whole), 'kernel')} {counted(whole.total(), 'time')}"
