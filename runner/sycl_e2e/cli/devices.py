"""`sycl-e2e devices`. It runs no kernel, so it may load the runtime itself."""

import textwrap
from argparse import Namespace

from sycl_e2e.errors import RestartError
from sycl_e2e.model.spec import Conditions, RunSpec, Toolchain
from sycl_e2e.process.own import become_python
from sycl_e2e.queues import opening
from sycl_e2e.reports.console import say


def main(args: Namespace) -> int:
    toolchain = Toolchain(compiler=args.compiler, compiler_flags=args.compiler_flags)
    conditions = Conditions(spec=RunSpec(toolchain=toolchain))
    try:
        devices = opening.list_devices(conditions)
    except RestartError as error:
        program = f"{error.first_line}\nimport sycl_e2e.__main__"
        flags = f"--compiler={args.compiler}", f"--compiler-flags={args.compiler_flags}"
        become_python(program, ["devices", *flags])
    if not devices:
        raise opening.no_device("", conditions)
    for device in devices:
        say(f"{device.id}{'  (default)' if device is devices[0] else ''}")
        for field in ("name", "platform", "driver", "compiler", "runtime"):
            say(f"  {field + ':':9} {getattr(device, field)}")
        features = f"  features: {' '.join(device.features)}"
        say(textwrap.fill(features, 100, subsequent_indent=" " * 12, break_on_hyphens=False))
    for explanation in opening.explanations(conditions):
        say(f"\n{explanation}")
    return 0
