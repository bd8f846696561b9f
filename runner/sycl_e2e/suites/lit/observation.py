"""Notes which kernels a test launches and which lines it prints, to compare it with its pieces."""

import hashlib
import json
import re
from collections import Counter
from pathlib import Path

from sycl_e2e.model.cuts import UnsafeSplitError
from sycl_e2e.text import counted

SHARED = ";"  # stands for what every case of a split test runs; no statement has this name
_CREATED = re.compile(r"<--- urKernelCreate\(.*pKernelName = \w+ \((.*?)\), .*\((0x\w+)\)\) ->")
_LAUNCHED = re.compile(r"<--- ur\w*KernelLaunch\w*\(.*?hKernel = (0x\w+)")
# The compiler numbers a function's lambdas and local types, so a piece has other numbers.
_NUMBERING = re.compile(r"(?<=E)\d+(?=_)|(?<=\$_)\d+")


class Observer:
    """Watches the programs of one case. The whole test is the case with no name."""

    def __init__(self, folder: str, case: str) -> None:
        self._file = Path(folder, hashlib.sha256(case.encode()).hexdigest())
        self._traces: list[Path] = []
        self._lines = Counter[str]()

    def environment(self) -> dict[str, str]:
        """For one process. The runtime's own trace sees every launch, on any back end."""
        self._traces.append(self._file.with_suffix(f".{len(self._traces)}"))
        return {
            "UR_ENABLE_LAYERS": "UR_LAYER_TRACING",
            "UR_LOG_TRACING": f"level:info;output:file,{self._traces[-1]}",
        }

    def printed(self, text: str) -> None:
        self._lines.update(filter(str.strip, text.splitlines()))

    def save(self) -> None:
        kernels = Counter[str]()
        for trace in filter(Path.exists, self._traces):
            names = {}
            with trace.open(errors="replace") as lines:
                for line in lines:
                    if created := _CREATED.search(line):
                        names[created[2]] = _NUMBERING.sub("", created[1])
                    elif launched := _LAUNCHED.search(line):
                        kernels[names.get(launched[1], "a native kernel")] += 1
            trace.unlink()
        self._file.write_text(json.dumps({"kernel": kernels, "line": self._lines}))

    def seen(self, what: str) -> Counter[str]:
        return Counter(json.loads(self._file.read_text())[what] if self._file.exists() else {})


def compare(folder: str, cases: list[str]) -> str:
    """What the cases share counts once, or its repeats could hide something that is missing."""
    what = "kernel" if Observer(folder, "").seen("kernel") else "line"
    whole, shared, *parts = (Observer(folder, case).seen(what) for case in ("", SHARED, *cases))
    if whole == shared:
        raise UnsafeSplitError("its statements launch no kernel and print no line to compare")
    together = shared.copy()
    for part in parts:
        together.update(part)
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
