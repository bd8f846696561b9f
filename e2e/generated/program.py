"""A generated kernel with its launches: how one is drawn, run and made smaller."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

import syntax as s
from compose import Composer
from elements import MOST_ITEMS
from model import FIRST_TOTAL, Model, UndefinedError
from simplify import smaller_blocks, smaller_launches
from sycl_e2e import Context
from writing import OpenCL, Sycl, parameters

_WRITERS = {"sycl": Sycl(), "opencl": OpenCL()}
_LAUNCHES = 3  # they cost little beside the build, and take different branches


@dataclass(frozen=True)
class Program:
    """What `Context.generated` asks for."""

    language: str
    width: int  # of the sub-groups
    body: s.Block
    launches: tuple[s.Launch, ...]
    widths: tuple[int, ...]  # that the device has

    def source(self, name: str) -> str:
        return _WRITERS[self.language].kernel(name, self.body, self.width)

    def smaller(self) -> Iterator["Program"]:
        if self.launches[1:]:
            yield from (replace(self, launches=(launch,)) for launch in self.launches)
        narrower = (replace(self, width=width) for width in self.widths if width < self.width)
        yield from filter(Program.is_defined, narrower)
        launches = smaller_launches(self.launches[0], self.width) if not self.launches[1:] else ()
        yield from (replace(self, launches=(launch,)) for launch in launches)
        candidates = (replace(self, body=body) for body in smaller_blocks(self.body))
        yield from filter(Program.is_defined, candidates)

    def is_defined(self) -> bool:
        try:
            for launch in self.launches:
                Model(self.body, self.width, launch)
        except UndefinedError:
            return False
        return True

    def check(self, ctx: Context) -> None:
        for launch in self.launches:
            model = Model(self.body, self.width, launch)
            used = parameters(self.body)
            out = ctx.inout(np.zeros_like(model.log))
            totals = ctx.inout(np.full_like(model.totals, FIRST_TOTAL))
            arguments = {
                "in": ctx.input(np.array(launch.values, np.uint32)),
                "out": out,
                "totals": totals,
                "u": np.uint32(launch.argument),
                "cells": ctx.local(launch.size, np.uint32),
            }
            sizes = {"global_size": launch.groups * launch.size, "local_size": launch.size}
            ctx.launch(*(arguments[name] for name in used), **sizes)
            blamed = model.blame(out.read()).replace("_", "-")
            if launch.size % self.width:
                blamed = blamed.replace("sub-group", "partial sub-group")
            if self.width > 16 and blamed == "a broadcast in a work-group":
                blamed += " of wide sub-groups"  # so that the known failure excuses no other
            ctx.check(out, model.log, note=f"the first wrong result comes after {blamed}")
            ctx.check(totals, model.totals, note="only a total of global atomics is wrong")


def draw(
    rng: np.random.Generator, language: str, widths: list[int], most: int, sub_groups: str, ops: str
) -> Program:
    """`most` is the largest work-group that the device allows."""
    most = min(most, MOST_ITEMS)
    widths = [width for width in widths if width <= most]
    weights = 1 / np.array(widths)  # on a CPU, wide sub-groups are slow to compile
    width = int(rng.choice(widths, p=weights / weights.sum()))
    body = Composer(rng, every_op=ops == "all", narrow=language == "sycl").kernel()
    launches = []
    for _ in range(_LAUNCHES):
        size = width * int(rng.integers(1, min(4, most // width) + 1))
        size -= int(rng.integers(1, width)) if sub_groups == "partial" else 0
        groups = int(rng.integers(1, 4))
        argument, *values = rng.integers(2**32, size=groups * size + 1).tolist()
        launches.append(s.Launch(groups, size, argument, tuple(values)))
    return Program(language, width, body, tuple(launches), tuple(widths))
