"""`sycl-e2e devices`. It runs no kernel, so it may load the runtime itself."""

import os
import sys
import textwrap
from argparse import Namespace

from sycl_e2e.errors import RestartError
from sycl_e2e.model.settings import Settings
from sycl_e2e.queues import opening
from sycl_e2e.reports.console import say


def main(args: Namespace) -> int:
    settings = Settings(compiler=args.compiler, compiler_flags=args.compiler_flags)
    try:
        devices = opening.list_devices(settings)
    except RestartError as error:
        program = f"{error.first_line}\nimport sycl_e2e.__main__"
        flags = f"--compiler={args.compiler}", f"--compiler-flags={args.compiler_flags}"
        os.execv(sys.executable, [sys.executable, "-P", "-c", program, "devices", *flags])
    if not devices:
        raise opening.no_device("", settings)
    for device in devices:
        say(f"{device.id}{'  (default)' if device is devices[0] else ''}")
        for field in ("name", "platform", "driver", "compiler", "runtime"):
            say(f"  {field + ':':9} {getattr(device, field)}")
        features = f"  features: {' '.join(device.features)}"
        say(textwrap.fill(features, 100, subsequent_indent=" " * 12, break_on_hyphens=False))
    for explanation in opening.unusable_cards(settings):
        say(f"\n{explanation}")
    return 0
