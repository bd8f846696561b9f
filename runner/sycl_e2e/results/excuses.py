"""Turns a case's verdict into its final one, by known failures and quarantine."""

from collections.abc import Sequence

from sycl_e2e.model.cases import Device
from sycl_e2e.model.config import Config, KnownFailure
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict

_WRONG = (Verdict.FAIL, Verdict.TIMEOUT)


def known_failures(config: Config, case_id: str, devices: Sequence[Device]) -> list[KnownFailure]:
    return [entry for entry in config.known_failures if entry.covers(case_id, devices)]


def judge(
    config: Config, case_id: str, devices: Sequence[Device], outcome: Outcome
) -> tuple[Verdict, str]:
    """The final verdict and output. A broken test is UNRESOLVED whatever the config says."""
    verdict, output = outcome.verdict, outcome.output
    for known in known_failures(config, case_id, devices):
        if verdict is Verdict.PASS and known.always:
            cure = "remove it from known_failures, or narrow the entry's driver"
            return Verdict.XPASS, f"This known failure passed; {cure}: {known.reason}\n{output}"
        at_the_known_step = known.compiles != (outcome.reason is Reason.BUILD_ERROR)
        if verdict in _WRONG and at_the_known_step and (known.output or "") in output:
            return Verdict.XFAIL, f"Known failure: {known.reason}\n{output}"
    if verdict in _WRONG:
        for entry in config.quarantine:
            if entry.covers(case_id, devices):
                note = f"Quarantined ({entry.tracker}): {entry.reason}"
                return Verdict.QUARANTINED, f"{note}\n{output}"
    return verdict, output
