import pytest

from conftest import ROOT
from sycl_e2e.errors import UsageError
from sycl_e2e.listing import config as config_file
from sycl_e2e.store import cost_file, records
from sycl_e2e.text import matches


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 1\ntimeuot: 3", ":2: unknown key 'timeuot'; did you mean 'timeout'"),
        ("tests:\n  - match: a\n    shard: 2", ":3: unknown key 'shard'; did you mean 'shards'"),
        ("tests:\n  - match: a\n    shards: many", ":3: 'shards': Expected `int`"),
        ("tests:\n  - match: a\n    alone: yes", ":3: .*write true or false"),
        ("tests:\n  - match: a\n    split: (", ":3: 'split' is not a regular expression"),
        ("tests:\n  - alone: true", ":2: this entry needs 'match'"),
        ("tests:\n  - match: *.cpp", ":2: .*put quotes"),
        ("tests:\n\t- match: a", ":2: .*not tabs"),
        ("known_failures:\n- case: a\n  reason: b\n  driver: 7.10", ":4: .*put it in quotes"),
        ("margin: 0.1\nmargin: 0.2", ":2: .*duplicate"),
        ("timeout: 5 s", ":1: .*no quotes or unit"),
        ("quarantine:\n- date: 1.2.2026", ":2: .*like 2026-12-31"),
        ("suites: e2e", ":1: 'suites' must be a list"),
        ("tests:\n  - match: a\n    split: a{9999999999}", ":3: 'split' is not a regular"),
        ("%YAML 1.3\n---\nversion: 1", ":1: not valid YAML"),
        ('suites: ["\\U99999999"]', ":1: not valid YAML"),
        ("timeout: " + "1" * 200_000 + "s", ":1: .*no quotes or unit"),
        ("version: 2", "upgrade sycl-e2e"),
        ("- a", "must hold `key: value` lines"),
        ("a: " + "[" * 500, "nested deeper"),
        ("#" * 2_000_000, "limit of 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_line_and_the_cure(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UsageError, match=f"c.yaml.*{message}"):
        config_file.load(tmp_path / "c.yaml")


def test_comments_stay_in_place_when_entries_come_and_go(tmp_path):
    path = tmp_path / "c.yaml"
    text = "balanced:\n  workers: 2  # why\n  shards:\n    a: 2\n    b: 2\n\n# next\nmargin: 0.1\n"
    path.write_text(text)
    with config_file.editing(path) as document:
        document["balanced"] = {"workers": 2, "shards": {"a": 3, "c": 2}}
    assert path.read_text() == text.replace("a: 2\n    b", "a: 3\n    c")
    with config_file.editing(path) as document:
        document["balanced"] = {"workers": 2, "shards": {}}
    assert path.read_text().endswith("# why\n  shards: {}\n\n# next\nmargin: 0.1\n")


def test_a_merge_key_in_quotes_is_only_a_name(tmp_path):
    with config_file.editing(tmp_path / "c.yaml") as document:
        document["max_shards"] = {"<<": 2}
    assert config_file.load(tmp_path / "c.yaml").max_shards == {"<<": 2}


def test_patterns():
    assert matches("*::{,joint_}scan/*", "a.py::joint_scan/int8")
    assert matches("f(range{1, 2})[0]", "f(range{1, 2})[0]")
    assert not matches("*/int8", "a/int8/x") and not matches("a.b", "axb")
    assert not matches("*a" * 30 + "b", "a" * 200)


def test_version_1_files_open_whole():
    """These are frozen. A change of format must keep them readable."""
    folder = ROOT / "tests/formats/v1"
    config = config_file.load(folder / "shard_config.yaml")
    assert config.quarantine[0].clean_runs == 10 and config.balanced.shards == {"s :: a.cpp": 2}
    assert cost_file.load(folder / "shard_costs.json")["host"].tests["s :: a.cpp"].total == 7
    record = records.load(folder / "record.json")
    assert record.green and record.cases[0].earlier[0].output == "wrong"
