"""Drops the flags that only repeat the compiler's defaults, so that more commands are equal."""

import contextlib
import functools
import os

from sycl_e2e.process.commands import run_tool
from sycl_e2e.suites.lit.joining import unit
from sycl_e2e.suites.lit.joining.builder import Compiler

# Many older tests have these.
_OFTEN_DEFAULT = (
    "-fsycl-targets=spir64",
    "-fsycl-unnamed-lambda",
    "-fsycl-dead-args-optimization",
    "-std=c++17",
)


@functools.cache
def without_default_flags(compiler: Compiler) -> Compiler:
    """Return the compiler without such flags, if its driver then plans exactly the same steps."""
    words = tuple(word for word in compiler.command.words if word not in _OFTEN_DEFAULT)
    plainer = compiler._replace(command=compiler.command._replace(words=words))
    if plainer == compiler:
        return compiler
    steps, again, plainer_steps = map(_planned_steps, (compiler, compiler, plainer))
    if not steps or not len(steps) == len(again) == len(plainer_steps):
        return compiler
    for word, word_again, plainer_word in zip(steps, again, plainer_steps, strict=True):
        is_random = word != word_again  # as the name of a temporary file is
        if word != plainer_word and not is_random:
            return compiler
    return plainer


def _planned_steps(compiler: Compiler) -> list[str]:
    """Return the words of the steps and warnings that the driver prints, or [] if it fails."""
    words = [*compiler.command.for_files(str(unit.DISPATCHER), os.devnull), "-###"]
    with contextlib.suppress(OSError):
        done = run_tool(words, environment=dict(compiler.environment))
        if done.ending.succeeded:
            return done.error_text.split()
    return []
