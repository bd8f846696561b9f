"""A catalog is for one spec, and a record can give a spec's options back."""

from msgspec.structs import replace

from sycl_e2e.cli import specs
from sycl_e2e.cli.flags import parser
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.listing.specs import recorded_params, with_recorded_params
from sycl_e2e.model.spec import RunSpec, Toolchain


def test_another_compiler_reaches_lits_config(cli):
    cli.lit_suite({"a.test": "RUN: true"}, "config.name = lit_config.params['dpcpp_compiler']")
    first, _ = select(Selection([str(cli / "s")]), RunSpec(toolchain=Toolchain(compiler="old")))
    second = first.with_spec(replace(first.spec, toolchain=Toolchain(compiler="new")))
    assert [*first.cases, *second.cases] == ["old :: a.test", "new :: a.test"]
    assert first.with_spec(replace(first.spec, seed=1)).cases is first.cases


def test_each_kind_keeps_its_options_apart_from_lits_parameters(cli, monkeypatch):
    monkeypatch.chdir(cli.path)
    cli.write("program", "")
    flags = parser().parse_args(["list", "--gtest=program", "-Dmode=fast"])
    flags.after_dashes = ["-k", "a or b"]
    spec = specs.spec(flags)
    recorded = recorded_params(spec)
    assert spec.params == {"mode": "fast"}
    assert recorded == {"mode": "fast", "gtest": "program", "pytest": "-k 'a or b'"}
    again = with_recorded_params(RunSpec(), recorded)
    assert (again.params, again.options) == (spec.params, spec.options)
