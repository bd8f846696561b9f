import json
import os
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from conftest import tool

NASTY = "<img src=x onerror=alert(1)> *a* | `b` [c](d) ]]> é"


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=tool("chromium"), args=flags)


def open_page(browser, path):
    page, events = browser.new_page(), []
    page.on("pageerror", lambda error: events.append(error))
    page.on("dialog", lambda dialog: events.append(dialog))
    page.on("request", lambda request: request.url.startswith("file:") or events.append(request))
    page.goto(path.as_uri())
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
    assert NASTY in page.inner_text("#cases") and "<b>bold</b>" in page.inner_text("details")
    assert page.locator("img").count() == 0


def test_the_page_sorts_and_filters_20_000_cases_on_128_workers(cli, browser):
    cli.lit_suite({"a.test": "RUN: true"})
    cli("run", "s", "--record=r.json")
    record = cli.json("r.json")
    shard, case = record["shards"][0], record["cases"][0]
    record |= {
        "workers": 128,
        "assigned": 20_000,
        "wall_seconds": 10,
        "shards": [
            shard | {"index": n, "worker": n % 128, "start": n // 128 * 2, "wall_seconds": 2}
            for n in range(640)
        ],
        "cases": [
            case | {"id": f"t/{n}", "test": "t", "seconds": n / 1000, "shard": n % 640}
            for n in range(20_000)
        ],
    }
    cli("report", cli.write("big.json", json.dumps(record)), "--html=r.html")
    page = open_page(browser, cli / "r.html")
    first = page.locator("#cases tbody td").first
    assert page.locator("#timeline svg svg").count() == 640 and first.inner_text() == "t/19999"
    page.click("#cases th:has-text('Seconds')")
    assert first.inner_text() == "t/0"
    page.fill("#cases input", "T/1234 pass")
    assert page.inner_text("#cases p span") == "11 of 11"


def test_the_report_names_the_bottleneck_and_what_got_slower(cli):
    cli.lit_suite({"a.test": "RUN: true", "b.test": "RUN: true"})
    assert "no history" in cli("report", code=2)
    cli("run", "s", "-j2")
    cli.write("s/b.test", "RUN: sleep 2\n")
    cli("run", "s", "-j2")
    report = cli("report")
    assert "Bottleneck:  s :: b.test" in report and "idle" in report
    assert "s :: b.test" in report.partition("Slower than their history")[2].partition("\n\n")[0]
