import os
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from conftest import tool
from made_records import case, nights, run
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports import html, timing
from sycl_e2e.reports.analysis import analyse

NASTY = "<img src=x onerror=alert(1)> *a* | `b` [c](d) ]]> é"


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=flags)


def open_page(browser, path, width=1280):
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("pageerror", lambda error: events.append(error))
    page.on("dialog", lambda dialog: events.append(dialog))
    page.on("request", lambda request: request.url.startswith("file:") or events.append(request))
    page.goto(path.as_uri())
    page.wait_for_selector("#cases tbody tr")
    assert not events
    return page


def test_hostile_names_and_output_stay_text_in_every_report(cli, browser):
    cli.lit_suite({f"{NASTY}\x1b[31m.test": "RUN: sh -c 'cat \"$TEST_FOLDER/bytes\"; false'"})
    (cli / "bytes").write_bytes(b"\x1b]0;title\x07\x00\xff\xfe </script></pre><b>bold</b> ``` ]]>")
    (cli / "s" / os.fsdecode(b"not utf-8 \xff.test")).write_text("RUN: true\n")
    terminal = cli("run", "s", "-v", "-o", "o.json", "--xunit-xml-output=j.xml", code=1)
    terminal += (
        cli("report", "--html=r.html", "--markdown=r.md") + cli("list", "s") + cli("plan", "s")
    )
    assert NASTY in terminal and not set(terminal) & set("\x1b\x07\x00")
    assert len(cli.json("o.json")["tests"]) == 2
    assert "<b>bold</b>" in ElementTree.parse(cli / "j.xml").find(".//failure").text
    rendered = MarkdownIt("gfm-like", {"linkify": False}).render((cli / "r.md").read_text())
    assert "&lt;img" in rendered and not any(
        tag in rendered for tag in ("<img", "<b>", "<em>", "<a ")
    )
    page = open_page(browser, cli / "r.html")
    assert NASTY in page.inner_text("#cases") and "<b>bold</b>" in page.inner_text("#causes")
    assert page.locator("img").count() == 0


def many_failures():
    """A larger cause after a smaller one, and a failure too quick to draw to scale."""
    small, large = (
        [
            case(f"{test}/{n}", seconds, Verdict.FAIL, output=say.format(n), reproducer=f"redo {n}")
            for n in range(count)
        ]
        for test, count, seconds, say in [
            ("quick", 150, 1e-6, "no device after {} tries"),
            ("e2e/test_with_a_long_name.py::and_a_long_function", 250, 1, "overflow at {}"),
        ]
    )
    excused, passed = [case("multi_pass/a", 1, Verdict.XFAIL)], [case("tree/a", 1)]
    return run([small, excused, passed], [large], build=1, startup=1)


def page_of(browser, tmp_path, record, *earlier, width=1280):
    path = tmp_path / "page.html"
    path.write_text(html.page(analyse(record, earlier, lambda _: None)))
    return open_page(browser, path, width)


def found(page, words):
    page.fill("#cases input", words)
    page.evaluate("drawCases()")  # which returns once the rows are there
    return page.inner_text("#cases p span").partition(" of ")[2]


def test_text_and_markdown_show_each_cause_once_and_text_can_show_every_failure():
    analysis = analyse(many_failures(), [], lambda _: None)
    for report in (timing.text(analysis), timing.markdown(analysis)):
        assert report.index("250 cases: FAIL: overflow") < report.index("150 cases: FAIL: no dev")
        assert report.count("redo ") == 2 and "Mend the failures, first those in e2e" in report
    assert timing.text(analysis, everything=True).count("redo ") == 400


def test_a_run_ends_with_its_failures_by_cause(cli):
    said = "RUN: sh -c 'echo {}; echo Test FAILED; exit 1'"
    tests = {f"{n}.test": said.format(f"lost {n} bytes") for n in range(3)}
    cli.lit_suite(tests | {"other.test": said.format("no memory")})
    summary = cli("run", "s", code=1).partition("Failures By Cause (2):")[2]
    assert "3 cases: FAIL, wrong result: lost ... bytes" in summary
    assert "1 case: FAIL, wrong result: no memory" in summary
    rerun = re.findall("reproduce: +(.*)", summary)[0]
    assert "lost 0 bytes" in cli.call("sh", "-c", rerun, code=1)


def test_every_failure_can_be_reached_and_rerun_by_keyboard(browser, tmp_path):
    page = page_of(browser, tmp_path, many_failures())
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])

    def press(label):
        for _ in range(10):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent").startswith(label):
                return page.keyboard.press("Enter")
        pytest.fail(f"ten presses of Tab do not reach {label}")

    press("List all 250")
    assert page.inner_text("#cases p span") == "25 of 250"
    page.keyboard.type(" /249")
    press("e2e/test_with")
    page.wait_for_selector("#cases pre:has-text('overflow at 249')")
    press("Copy")
    page.wait_for_selector("text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "redo 249"
    page.fill("#cases input", "FAIL")
    for _ in range(2):
        page.click("#cases >> text=Show more")
    assert page.locator("#cases details").count() == 400


def test_the_filter_takes_a_verdict_whole_searches_output_and_is_true_after_back(browser, tmp_path):
    page = page_of(browser, tmp_path, many_failures())
    counts = [found(page, words) for words in ("PASS", "fail", "XFAIL", "_pass", "Overflow 24")]
    assert counts == ["1", "400", "1", "1", "13"]
    page.goto("about:blank")
    page.go_back()
    shown = page.inner_text("#cases p span").partition(" of ")[2]
    assert shown == found(page, page.input_value("#cases input"))


def test_the_timeline_has_a_lane_for_each_host_and_worker(browser, tmp_path):
    record = many_failures()
    for shard in record.shards:
        shard.host = ["node-b", NASTY][shard.worker]
    page = page_of(browser, tmp_path, record)
    assert page.locator("#timeline .host").all_text_contents() == [NASTY, "node-b"]
    assert page.inner_text("#bottleneck") == f"{record.shards[-1].name} on {NASTY}"
    marked, failed = (page.locator(f"path.{style}") for style in ("bottleneck", "failed"))
    assert marked.bounding_box()["y"] < page.locator(".host").last.bounding_box()["y"]
    widths = re.findall(r"h([\d.]+)", failed.get_attribute("d"))
    assert len(widths) == 2 and min(map(float, widths)) >= 4


def test_the_page_fits_390_pixels(browser, tmp_path):
    earlier = [many_failures() for _ in range(2)]
    for record, seconds in zip(earlier, (9, 8), strict=True):
        record.cases[151].seconds, record.cases[0].verdict = seconds, Verdict.PASS
    page = page_of(browser, tmp_path, many_failures(), *earlier, width=390)
    assert {"Newly failing", "Faster"} < set(page.locator("h2").all_inner_texts())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    overflowing = "cells => cells.filter(c => c.scrollWidth > c.clientWidth).map(c => c.innerText)"
    assert page.locator("th, td").evaluate_all(overflowing) == []
    assert page.locator("#shards tbody td").first.bounding_box()["width"] > 300
    assert page.locator("#timeline text").first.bounding_box()["height"] >= 11


def test_the_page_sorts_and_filters_20_000_cases_on_128_workers(browser, tmp_path):
    members = [case(f"t/{n}", n / 1000) for n in range(20_000)]
    for member in members[::10]:
        member.verdict, member.output = Verdict.FAIL, f"{'é' * 2000}\nlost <{member.id}+>"
    page = page_of(browser, tmp_path, run(*([members[n::128]] for n in range(128))))
    first = page.locator("#cases tbody td").first
    assert first.inner_text() == "t/19999" and page.locator("*").count() < 1000
    for _ in range(2):
        page.click("#cases th >> text=Seconds")
    assert first.inner_text() == "t/0"
    page.fill("#cases input", "T/1234 pass")
    page.wait_for_selector("#cases p span:text-is('10 of 10')")
    # So much output is compressed, and can still be searched and read.
    assert (tmp_path / "page.html").stat().st_size < 2e6
    page.fill("#cases input", "<t/19990+>")
    page.wait_for_selector("#cases p span:text-is('1 of 1')")
    page.click("#cases summary")
    assert page.inner_text("#cases pre") == members[19990].output


def test_the_report_names_the_bottleneck_and_what_got_slower(cli):
    cli.lit_suite({"a.test": "RUN: true", "b.test": "RUN: true"})
    assert "no history" in cli("report", code=2)
    cli("run", "s", "-j2")
    cli.write("s/b.test", "RUN: sleep 2\n")
    cli("run", "s", "-j2")
    report = cli("report")
    assert "Bottleneck:  s :: b.test" in report and "idle" in report
    assert "s :: b.test" in report.partition("Slower:")[2].partition("\n\n")[0]


def test_the_address_holds_the_filter_the_order_and_the_open_case_and_back_works(browser, tmp_path):
    newest, *earlier = nights(steady="......", flake=".x..x.", broken="...xxx")
    page = page_of(browser, tmp_path, newest, *earlier)
    assert "broken since the run of" in page.inner_text("#causes")
    assert [found(page, words) for words in ("flaky", "wrong result", "")] == ["1", "1", "3"]
    page.click("#cases th >> text=Case")
    page.click("#flaky-in-the-history a")
    page.wait_for_selector("#cases .results")
    link = page.url
    assert "cases=flake" in link and "case=flake" in link and "cases-order=-Case" in link
    page.go_back()
    page.wait_for_selector("#cases p span:text-is('3 of 3')")
    assert page.locator("#cases summary").all_inner_texts() == ["steady", "flake", "broken"]
    other = browser.new_page(viewport={"width": 390, "height": 800})
    other.goto(link)
    newest_row = other.wait_for_selector("#cases .results tbody tr").inner_text().split("\t")
    assert newest_row[1:] == ["PASS", "0.100", "c5", "cc 5", "1.0"]
    assert other.locator(".strip .FAIL").count() == 2
    assert "quarantine add flake --rate 2/5" in other.inner_text("#cases")
    assert other.evaluate("document.documentElement.scrollWidth") == 390


def test_no_output_flag_replaces_an_input_or_a_file_of_another_kind(cli):
    cli.lit_suite({"a.test": "RUN: true"})
    cli("run", "s", "--record=r.json", "-o", "lit.json", "--xunit-xml-output=j.xml")
    cli("baseline", "r.json", "-o", "b.txt")
    cli.write("shard_config.yaml", "version: 1")
    names = "r.json", "lit.json", "j.xml", "b.txt", "shard_config.yaml", "s/a.test"
    before = [(cli / name).read_bytes() for name in names]
    for words in (
        "report --html r.json",
        "report r.json --markdown j.xml",
        "merge r.json --record r.json",
        "merge r.json -o b.txt",
        "run s -o r.json",
        "run s --record lit.json",
        "run s --xunit-xml-output s/a.test",
        "run s --time-trace-output shard_config.yaml",
        "run s -o r.json --no-such-flag",
        "baseline r.json -o lit.json",
    ):
        cli(*words.split(), code=2)
        assert [(cli / name).read_bytes() for name in names] == before, words
    cli("run", "s", "--record=r.json", "-o", "lit.json", "--xunit-xml-output=j.xml")
