"""The dispatch layer's guards, on real SYCL kernels."""

from conftest import ROOT

KERNELS = """
    #include <sycl/ext/oneapi/free_function_queries.hpp>
    #include <sycl/ext/oneapi/kernel_properties/properties.hpp>
    #include <sycl/nd_item.hpp>
    #include "value.hpp"
    template <int Offset>
    SYCL_EXT_ONEAPI_FUNCTION_PROPERTY((sycl::ext::oneapi::experimental::nd_range_kernel<1>))
    void fill(int *out, int value) {
      static_assert(Offset != 99, "planted");
      out[long(sycl::ext::oneapi::this_work_item::get_nd_item<1>().get_global_id(0)) + Offset] = value + EXTRA;
    }
"""
TRAPS = {
    "sound": ("launch(out, 7); ctx.check(out, SEVENS)", "PASS", ""),
    "too_few": ("launch(out)", "UNRESOLVED", "takes 2 arguments, but got 1"),
    "float_for_int": ("launch(out, np.float32(7))", "UNRESOLVED", "`int`, got a scalar of float32"),
    "python_float": ("launch(out, 7.0)", "UNRESOLVED", "got a float"),
    "other_buffer": ("launch(ctx.scratch(8, np.float32), 7)", "UNRESOLVED", "buffer of float32"),
    "scalar_for_pointer": ("launch(0, 7)", "UNRESOLVED", "argument 1"),
    "uneven": ("ctx.launch(out, 7, global_size=8, local_size=3)", "UNRESOLVED", "must divide"),
    "too_large": (
        "ctx.launch(out, 7, global_size=2**20, local_size=2**20)",
        "UNRESOLVED",
        "at most",
    ),
    "unchecked": ("launch(out, 7)", "UNRESOLVED", "never checked"),
    "never_launched": ("out.read(); ctx.check(SEVENS, SEVENS)", "UNRESOLVED", "must launch"),
    "other_shape": ("launch(out, 7); ctx.check(out, np.full((2, 8), 7))", "UNRESOLVED", "shape"),
    "exception": ("1 / 0", "UNRESOLVED", "ZeroDivisionError"),
    "unwritten": ("ctx.check(out, SEVENS)", "FAIL", "still poisoned"),
    "past_end": ("launch(out, 7, kernel=1); out.read()", "FAIL", "1 element(s) past the end"),
    "before_start": ("out.read(); launch(out, 7, kernel=2)", "FAIL", "before the start"),
    "input_changed": ("out.read(); launch(ctx.input(SEVENS), 8)", "FAIL", "changed buffer 2"),
}


def write_suite(cli, traps, kernels='["fill<0>", "fill<1>", "fill<-1>"]'):
    cli.write("s/fill.cpp", KERNELS)
    cli.write("s/value.hpp", "#define EXTRA 0\n")
    cli.write(
        "s/test_fill.py",
        f"""
        import functools
        import numpy as np
        from sycl_e2e import test
        SEVENS, TRAPS = np.full(8, 7, np.int32), {traps!r}

        @test("fill.cpp", {kernels}, axes={{"trap": TRAPS}})
        def fill(ctx, trap):
            out = ctx.output(8, np.int32)
            launch = functools.partial(ctx.launch, global_size=8, local_size=4)
            exec(TRAPS[trap][0])
        """,
    )


def test_silent_traps_are_loud(cli):
    write_suite(cli, TRAPS)
    results = cli.results("s", "-j1", code=1)
    for trap, (_, verdict, message) in TRAPS.items():
        result = results[f"test_fill.py::fill/{trap}"]
        assert (trap, result["code"]) == (trap, verdict) and message in result["output"]


def test_a_kernel_that_does_not_compile_or_exist_fails_alone(cli):
    names = ("fill<0>", "fill<99>", "nameless")
    write_suite(cli, dict.fromkeys(names, TRAPS["sound"]), '"{trap}"')
    sound, broken, unknown = cli.results("s", "-j1", code=1).values()
    assert [sound["code"], broken["code"], unknown["code"]] == ["PASS", "FAIL", "FAIL"]
    assert "planted" in broken["output"] and "nameless" in unknown["output"]


def test_the_jit_cache_is_opt_in_and_notices_an_edited_header(cli):
    write_suite(cli, {"sound": TRAPS["sound"]})
    cli("run", "s", env={"SYCL_CACHE_PERSISTENT": "1", "SYCL_CACHE_DIR": str(cli / "cache")})
    assert not (cli / "cache").exists()
    cli("run", "s", "--jit-cache")
    assert list((cli / ".sycl-e2e/jit-cache").rglob("*.bin"))
    cli.write("s/value.hpp", "#define EXTRA 1\n")
    assert "got:           8" in cli("run", "s", "--jit-cache", code=1)


def test_a_kernel_that_crashes_the_jit_cache_is_built_without_it(cli):
    case = f"{ROOT}/e2e/test_stream_k.py::gemm/linear/bfloat16/tiles=1x1"
    assert list(cli.verdicts(case, "--jit-cache").values()) == ["PASS"]


def test_listing_needs_no_device_and_a_broken_file_names_its_line(cli):
    write_suite(cli, {"sound": TRAPS["sound"]})
    imports = cli("list", "s", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "test_fill.py::fill/sound" in imports and "dpctl" not in imports
    for first_line in ("from sycl_e2e import test", "ordinary = True"):
        cli.write("s/test_broken.py", f"{first_line}\nimport nowhere\n")
        assert "test_broken.py:2: " in cli("list", "s", code=2)


def test_two_tests_of_one_name_are_refused(cli):
    write_suite(cli, {"sound": TRAPS["sound"]})
    text = (cli / "s/test_fill.py").read_text()
    cli.write("s/test_fill.py", text + text)
    assert "two tests are named" in cli("list", "s", code=2)
