"""Writes a spec's options into a record's `params`, and reads them back."""

from collections.abc import Mapping

from msgspec.structs import replace

from sycl_e2e.model.spec import RunSpec
from sycl_e2e.results.record import BUILD_PARAM
from sycl_e2e.suites import KINDS
from sycl_e2e.text import printable


def recorded_params(spec: RunSpec) -> dict[str, str]:
    """Return the `-D` parameters and each kind's options, as the texts that a record stores."""
    params = {name: value for name, value in spec.params.items() if isinstance(value, str)}
    if spec.build:
        params[BUILD_PARAM] = "true"
    for kind in KINDS:
        params |= kind.recorded_params(spec)
    return {printable(name): printable(value) for name, value in params.items()}


def with_recorded_params(spec: RunSpec, recorded: Mapping[str, str]) -> RunSpec:
    """Return the spec, with an earlier run's parameters and options where the spec gives none."""
    given = recorded_params(spec)
    earlier = {name: value for name, value in recorded.items() if name not in given}
    of_kinds = {name for kind in KINDS for name in kind.recorded_names} | {BUILD_PARAM}
    params = {name: value for name, value in earlier.items() if name not in of_kinds}
    spec = replace(spec, params={**params, **spec.params})
    for kind in KINDS:
        if options := kind.options_from_record(earlier | given):
            spec = spec.with_option(options)
    return spec


def paths_in_spec(spec: RunSpec) -> list[str]:
    """Return the paths of the tests that flags such as --gtest name."""
    return [path for kind in KINDS for path in kind.paths_in_spec(spec)]
