"""`sycl-e2e recheck`."""

from conftest import CMAKE_HEAD, tool
from programs.steps import install


def listed(output):
    return {line.partition("  (")[0]: line for line in output.splitlines() if "  (" in line}


def test_lit_tests_that_work_again_are_listed_with_their_trackers(cli):
    tracked = "UNSUPPORTED: true\nUNSUPPORTED-TRACKER: bug-2\n"
    once_in_three = "sh -c 'echo >>%t; test $(wc -l <%t) != 3'"
    tests = {
        "cured.test": "XFAIL: *\nXFAIL-TRACKER: bug-1\nRUN: true",
        "broken.test": "XFAIL: *\nRUN: false",
        "elsewhere.test": "XFAIL: other_device\nRUN: true",
        "tracked.test": f"{tracked}RUN: true",
        "flaky.test": f"{tracked}RUN: {once_in_three}",
        "also_intended.test": f"{tracked}UNSUPPORTED: !x\nUNSUPPORTED-INTENDED: why\nRUN: true",
        "intended.test": "UNSUPPORTED: true\nRUN: true",
        "plain.test": "RUN: true",
    }
    cli.lit_suite(tests)
    output = cli("recheck", "s", "-j1", "--count=5")
    found = listed(output)
    assert found.keys() == {"s :: cured.test", "s :: tracked.test"}
    assert "bug-1" in found["s :: cured.test"] and "bug-2" in found["s :: tracked.test"]
    assert "Of 4 cases" in output and not cli.history()


def test_known_failures_are_removed_only_when_asked_and_wholly_cured(cli):
    cli.write("test_a.py", "def test_a1(): pass\ndef test_b1(): pass\ndef test_b2(): assert 0\n")
    config = cli.write(
        "shard_config.yaml",
        """
        known_failures:
          - {case: "*test_a1", reason: bug-a}
          # This comment stays.
          - {case: "*test_b*", reason: bug-b}
        """,
    )
    before = config.read_text()
    assert listed(cli("recheck", ".")).keys() == {"test_a.py::test_a1", "test_a.py::test_b1"}
    cli("recheck", "test_a.py::test_b1", "--edit")
    assert config.read_text() == before
    cli("recheck", ".", "--edit")
    assert "bug-a" not in config.read_text()
    assert "bug-b" in config.read_text() and "This comment stays" in config.read_text()


def test_disabled_cases_of_programs_and_of_ctest_are_run(cli):
    found = listed(cli("recheck", install(cli, "google"), "--count=2"))
    assert found and all("DISABLED_" in name for name in found)
    tests = "add_test(cured true)\nadd_test(broken false)\nadd_test(plain true)\n"
    disable = "set_tests_properties(cured broken PROPERTIES DISABLED ON)\n"
    cli.write("p/CMakeLists.txt", CMAKE_HEAD + tests + disable)
    cli.call(tool("CMake", "cpp/bin/cmake"), "-S", "p", "-B", "b")
    assert listed(cli("recheck", "b", "--count=2")).keys() == {"p :: cured"}


def test_an_entry_stays_unless_this_run_could_have_shown_its_failure(cli):
    tool("oclgrind")
    suite = cli.suite("sanitized")
    entries = {"read_past_the_end": "failure: sanitizer", "sound": "failure: crash"}
    for (case, key), flags in zip(entries.items(), ([], ["--sanitize=address"]), strict=True):
        text = f"known_failures: [{{case: '*opencl/{case}', reason: r, {key}}}]"
        config = cli.write("sanitized/shard_config.yaml", text)
        assert not listed(cli("recheck", suite, "--filter=opencl", "--count=1", "--edit", *flags))
        assert config.read_text() == text
