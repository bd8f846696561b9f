"""A kind of test brings its own flags, config keys and spellings, with no change to the package."""

import sys

from conftest import ROOT


def test_a_new_kind_works_with_the_commands(cli):
    def toy(*words, code=0):
        return cli.call(sys.executable, ROOT / "tests/toy_kind.py", *words, code=code)

    cli.write("s/t.toy", "program\none\ntwo\nthree")
    cli.write("s/shard_config.yaml", "toy_skips: [three]")
    assert "--break-toy" in toy("run", "--help")
    output = toy("run", "s", "--break-toy=two", "--record=r.json", code=1)
    for line in ("PASS: t.toy::one", "FAIL: t.toy::two", "UNSUPPORTED: t.toy::three"):
        assert line in output
    assert cli.json("r.json")["params"] == {"toy": "two"}

    cli.write("times.json", '{"TOY ONE": 7.0}')
    assert "1 of 1 id matched" in toy("rebalance", "times.json", "--suite=s")
    assert "toy_skips" in (cli / "s/shard_config.yaml").read_text()

    cli.write("s/shard_config.yaml", "toy_skip: [three]")
    assert "did you mean 'toy_skips'" in toy("list", "s", code=2)
    assert "unknown key" in cli("list", "s", code=2)
