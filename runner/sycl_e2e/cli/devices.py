"""`sycl-e2e devices`. It runs no kernel, so it may load the runtime itself."""

import textwrap
from argparse import Namespace

from sycl_e2e.model.settings import Settings
from sycl_e2e.queues import runtime
from sycl_e2e.reports.console import say


def main(args: Namespace) -> int:
    runtime.configure(Settings())
    default = runtime.open_queue("").device
    for device in runtime.all_devices():
        say(f"{device.id}{'  (default)' if device == default else ''}")
        say(
            f"  name:     {device.name}\n  platform: {device.platform}\n  driver:   {device.driver}"
        )
        features = f"  features: {' '.join(device.features)}"
        say(textwrap.fill(features, 100, subsequent_indent=" " * 12, break_on_hyphens=False))
    return 0
