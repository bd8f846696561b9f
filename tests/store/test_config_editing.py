"""A rewritten config has the wanted values and every comment, and YAML means what 1.2 says."""

import contextlib
import copy
import datetime
import random
import re
import subprocess
import sys

import msgspec
import pytest
import yaml

from sycl_e2e.errors import UsageError
from sycl_e2e.model.config import Config
from sycl_e2e.store import config_file

DAY = datetime.date(2026, 12, 20)
REST = "tracker: t, reason: r, date: 2026-12-20, rate: 0.5"
NEW = ["case: b", *REST.split(", ")]


def entry(case, **fields):
    return {"case": case, "tracker": "t", "reason": "r", "date": DAY, "rate": 0.5, **fields}


def add(document):
    document["quarantine"] = [*(document.get("quarantine") or []), entry("b")]


def release(document):
    del document["quarantine"][0]
    if not document["quarantine"]:
        del document["quarantine"]


def count(document):
    document["quarantine"][0]["clean_runs"] = 7


def shards(**wanted):
    return lambda document: document.update(balanced={"workers": 2, "shards": wanted})


def block(dash, fields=NEW):
    return dash + f"\n{' ' * len(dash)}".join(fields) + "\n"


def edited(tmp_path, text, change):
    path = tmp_path / "c.yaml"
    path.write_bytes(text.encode())
    with config_file.editing(path) as document:
        change(document)
    return path.read_bytes().decode()


A, B = f"{{case: a, {REST}}}", f"{{case: b, {REST}}}"
OLD = ["case: a", *NEW[1:]]
BALANCED = "balanced: {workers: 2, shards: %s}\n"
ADDED = block("  - ")
# In each text, «old→new» is the only part that may change.
EDITS = {
    "after a flow entry": (add, f"# top\n---\nquarantine:\n  - {A}  # rig\n«→{ADDED}»\n# next\nmargin: 0\n"),
    "flush dashes": (add, f"quarantine:\n«- {A}→  - {A}»\n  # a's\n«→{ADDED}»\nmargin: 0\n"),
    "nothing yet": (add, f"quarantine:  # none\n«→{ADDED}»margin: 0\n"),
    "empty brackets": (add, f"quarantine: «[]→  »  # none\n«→{ADDED}»"),
    "comments alone": (add, f"# é😀\n---\n«→quarantine:\n{ADDED}»"),
    "end marker": (add, f"margin: 0\n«...\n→quarantine:\n{ADDED}»"),
    "two markers": (add, f"«---\nmargin: 0  # why\n---\n→# why\nmargin: 0\nquarantine:\n{ADDED}»"),
    "one line": (add, f"quarantine: [{A}«→, {B}»] # all\n"),
    "bracketed lines": (add, f"quarantine: [«\n  {A}  # rig\n]→{A}, {B}]\n  # rig»\n"),
    "json": (add, f'{{"margin": 0«→, quarantine: [{B}]»}}\n'),
    "a count": (count, f"quarantine:\n  - {A[:-1]}«→, clean_runs: 7»}} # rig\n"),
    "a recount": (count, f"quarantine:\n{block('  - ', OLD)}    clean_runs: «3→7»  # so far\n"),
    "a merged count": (count, f"quarantine:\n  - <<: {A[:-1]}, clean_runs: 3}}\n«→    clean_runs: 7\n»"),
    "an anchored count": (count, f"quarantine:\n«  - &a {A}\n→{block('  - ', [*OLD, 'clean_runs: 7'])}»  - {{<<: «*a→{A}», case: b}}\n"),
    "a release": (release, f"quarantine:\n  # one\n  «- {A}  →»# two\n  # three\n  - {B}\n"),
    "the last release": (release, f"margin: 0\n«quarantine:  →»# one\n«{block('  - ')}→»# end\n"),
    "a twin's release": (release, f"quarantine:\n«  - {A}\n→»  - {A[:-1]}, device: gpu}}  # gpu\n"),
    "an anchor's release": (release, f"quarantine:\n«  - {{case: &c a, {REST}}}\n→»  - {{case: «*c→&c a», {REST}}}\nopt_in: [*c]\n"),
    "sorted shards": (shards(a=2, b=3, c=2), "balanced:\n  workers: 2\n  shards:\n«→    a: 2\n»    'b': «2→3»  # why\n«→    c: 2\n»"),
    "a replaced shard": (shards(b=2), "balanced:\n  workers: 2\n  shards:\n    «a: 2  # why→# why\n    b: 2»\n"),
    "fewer shards": (shards(b=2), BALANCED % "{«a: 2, →»b: 2«, c: 2→»}"),
    "no shards": (shards(), BALANCED % "{«a: 2→»}"),
    "no change": (shards(a=2), BALANCED % "{ 'a' : 0x2 }"),
}  # fmt: skip
SAVED = {
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", EDITS)
def test_only_what_must_change_does(tmp_path, name, saved):
    change, text = EDITS[name]
    before, after = (
        SAVED[saved](re.sub("(?s)«(.*?)→(.*?)»", side, text)) for side in (r"\1", r"\2")
    )
    assert edited(tmp_path, before, change) == after


@pytest.mark.parametrize(
    "text",
    [
        "1e3",
        "0o7",
        "no",
        "null",
        "*a",
        "a: b",
        "a #b",
        "it's",
        "a,b]",
        " a",
        "a\nb\x1b",
        "é😀",
        "<<",
    ],
)
def test_any_text_comes_back_as_it_was_given(tmp_path, text):
    for start in ("", f"quarantine: [{A}]"):
        edited(
            tmp_path, start, lambda d: d.setdefault("quarantine", []).append(entry(text, rate=1e-5))
        )
        last = config_file.load(tmp_path / "c.yaml").quarantine[-1]
        assert (last.case, last.rate) == (text, 1e-5)


@pytest.mark.parametrize(("ending", "reason"), [("|\n    # r", "# r"), ("|+\n    r\n\n", "r\n\n")])
def test_a_block_scalar_at_the_end_keeps_its_text(tmp_path, ending, reason):
    edited(tmp_path, f"known_failures:\n- case: a\n  reason: {ending}", add)
    config = config_file.load(tmp_path / "c.yaml")
    assert (config.known_failures[0].reason, config.quarantine[0].case) == (reason, "b")


def test_a_change_that_is_not_valid_leaves_the_file_alone(tmp_path):
    with pytest.raises(UsageError, match=r"c\.yaml was left as it was: 'margin'"):
        edited(tmp_path, "margin: 0\n", lambda document: document.update(margin=2))
    assert (tmp_path / "c.yaml").read_text() == "margin: 0\n"


def random_entry(rng):
    reason = rng.choice(["r", "a # b", "- x, ]", "two\n# lines\n", "é😀"])
    return entry(
        rng.choice([f"s :: {rng.random()}", ["*x", "y"]]), reason=reason, rate=rng.random()
    )


def random_shards(rng):
    return {name: rng.randint(2, 3) for name in ("a", "b :: c", "d", "e") if rng.random() < 0.6}


def random_text(rng, document):
    """Laid out by another writer, in a mix of styles, with a numbered comment wherever one fits."""
    root = yaml.compose(yaml.safe_dump(document, sort_keys=False))
    nodes = [root]
    for node in nodes:
        if isinstance(node, yaml.ScalarNode):
            node.style = rng.choice([None, None, '"', "|"]) if node.tag.endswith("str") else None
        else:
            node.flow_style = rng.random() < 0.3
            nodes += [n for n in node.value for n in (n if isinstance(n, tuple) else [n])]
    text = yaml.serialize(root, indent=rng.choice([2, 4]), width=rng.choice([10, 999]), allow_unicode=True, explicit_start=rng.random() < 0.3)  # fmt: skip
    lines = text.splitlines()
    for number in rng.sample(range(len(lines)), min(len(lines), 6)):
        tried = lines.copy()
        tried[number] += rng.choice(["  ", "\n", "\n\n"]) + f"# note {number}."
        with contextlib.suppress(yaml.YAMLError):
            if yaml.load("\n".join(tried) + "\n", yaml.CSafeLoader) == document:
                lines = tried
    return "\n".join(lines) + "\n"


def random_change(rng, document):
    entries = document["quarantine"]
    for _ in range(rng.randint(1, 3)):
        action = rng.choice(["add", "release", "count", "shards"] if entries else ["add"])
        if action == "add":
            entries.insert(rng.randint(0, len(entries)), random_entry(rng))
        elif action == "release":
            entries.pop(rng.randrange(len(entries)))
        elif action == "count":
            rng.choice(entries).update(clean_runs=rng.randint(0, 9), reason=rng.choice("rs"))
        else:
            document["balanced"] = {"workers": 2, "shards": random_shards(rng)}


@pytest.mark.parametrize("seed", range(100))
def test_random_edits_keep_the_meaning_and_the_comments(tmp_path, seed):
    rng = random.Random(seed)
    entries = [random_entry(rng) for _ in range(rng.randint(0, 3))]
    document = {
        "quarantine": entries + [{**e, "device": "gpu"} for e in entries[:1]],  # shares by alias
        "tests": [{"match": "untouched", "tags": ["x", "y"]}],
        "balanced": {"workers": 2, "shards": random_shards(rng)},
    }
    before = random_text(rng, document)
    windows = rng.random() < 0.5
    wanted = copy.deepcopy(document)
    random_change(rng, wanted)
    after = edited(
        tmp_path, SAVED["windows"](before) if windows else before, lambda d: d.update(wanted)
    )
    plain = after.removeprefix("\ufeff").replace("\r\n", "\n")
    assert after == (SAVED["windows"](plain) if windows else plain)
    assert yaml.load(plain, yaml.CSafeLoader) == wanted
    assert sorted(re.findall(r"# note \d+", plain)) == sorted(re.findall(r"# note \d+", before))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("tests:\n- {match: a, match: b}", ":2: duplicate key 'match'"),
        ("tests:\n- match: *a", ":2: .*put quotes"),
        ("tests:\n- match: !a", ":2: .*starts with !"),
        ("tests:\n- match: ! a", ":2: .*starts with !"),
        ("tests:\n- match: s :: a", ":2: .*put quotes"),
        ("tests:\n- <<: 3", ":2: << takes a mapping"),
        ("max_shards:\n  {a,b}: 1", ":2: put quotes around a key"),
        ("tests: &t [*t]", ":1: no anchor"),
        ("margin: 0\n---\nmargin: 1", ":3: a second document"),
        ("# éééééé\nmargin: \x1b\n\n\n\n\n", ":2: .*control characters"),
        ("quarantine:\n- date: 2026-13-01", ":2: .*like 2026-12-31"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)), ".*aliases make"),
    ],
    ids=lambda value: value[:20],
)  # fmt: skip
def test_what_yaml_would_let_slip_is_an_error(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UsageError, match=f"c.yaml{message}"):
        config_file.load(tmp_path / "c.yaml")


def test_values_mean_what_yaml_1_2_says(tmp_path):
    text = "margin: 1e-2\nquarantine_days: 010\nopt_in: [no, 1:30, !!str 7.10]\ntests:\n- &a {match: a, shards: 2}\n- {match: b, <<: *a}"
    (tmp_path / "c.yaml").write_text(text)
    config = config_file.load(tmp_path / "c.yaml")
    assert (config.margin, config.quarantine_days, config.opt_in) == (
        0.01,
        10,
        ["no", "1:30", "7.10"],
    )
    assert [(rule.match, rule.shards) for rule in config.tests] == [("a", 2), ("b", 2)]


def test_a_config_near_the_size_limit_is_read_without_the_slow_parser(tmp_path):
    rules = "".join(f"  - match: dir/test_{n}.cpp\n    shards: 2\n" for n in range(20_000))
    (tmp_path / "c.yaml").write_text(f"tests:\n{rules}")
    script = """if True:
        import pathlib, sys
        from sycl_e2e.store import config_file
        assert len(config_file.load(pathlib.Path("c.yaml")).tests) == 20_000
        assert "ruamel.yaml" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_change_that_would_pass_the_size_limit_leaves_the_file_alone(tmp_path):
    text = "#" * (2**20 - 20) + "\n"
    with pytest.raises(UsageError, match=r"left as it was.*limit of 1 MB"):
        edited(tmp_path, text, add)
    assert (tmp_path / "c.yaml").read_text() == text


def test_a_schema_can_add_keys(tmp_path):
    schema = msgspec.defstruct("Wider", [("toys", list[int], [])], bases=(Config,), frozen=True)
    path = tmp_path / "c.yaml"
    with config_file.editing(path, schema) as document:
        document["toys"] = [1]
    assert config_file.load(path, schema) == schema(toys=[1])
    with pytest.raises(UsageError, match=r"c\.yaml:3: unknown key 'toys'"):
        config_file.load(path)
    with (
        pytest.raises(UsageError, match="an item of 'toys'"),
        config_file.editing(path, schema) as document,
    ):
        document["toys"].append("two")


@pytest.mark.parametrize(
    "text",
    [
        "opt_in: [&a x, &a y, *a]  # why\n",
        "opt_in:\t[x, y, y]\t# why",
        "%YAML 1.1\n---\nopt_in: [x, y, y]  # why\n",
        "opt_in: [x, y, y]  # why\rquarantine_days: 010\r",
        "opt_in: [x, y, y]  # why\nsuites: [2026-13-01, 2026-12-20 10:00:00, =]\n",
    ],
)
def test_rare_forms_keep_their_values_and_comments(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    before = config_file.load(tmp_path / "c.yaml")
    assert before.opt_in == ["x", "y", "y"]
    assert "# why" in edited(tmp_path, text, lambda document: document.update(margin=0.5))
    assert config_file.load(tmp_path / "c.yaml") == msgspec.structs.replace(before, margin=0.5)


def test_forms_that_libyaml_refuses_are_still_read_and_edited(tmp_path):
    before = "opt_in: &v1.2 [::a]\nsuites: *v1.2\n"
    after = edited(tmp_path, before, lambda document: document.update(margin=0.5))
    config = config_file.load(tmp_path / "c.yaml")
    assert (config.opt_in, config.suites, config.margin) == (["::a"], ["::a"], 0.5)
    assert "suites: *v1.2" in after
