"""The details of CMakePresets.json. The expected values are those of CTest 4.4."""

import json

import pytest

from sycl_e2e.errors import UsageError
from sycl_e2e.suites.ctest import presets

CONFIGURE = {"name": "dev", "binaryDir": "${fileDir}/out"}
BASE = {
    "name": "base",
    "hidden": True,
    "configurePreset": "dev",
    "configuration": "Debug",
    "environment": {"A": "${fileDir}"},
    "execution": {"resourceSpecFile": "${fileDir}/gpus.json"},
}


def load(folder, version=11, **fields):
    (folder / "more").mkdir()
    included = {"version": version, "configurePresets": [CONFIGURE], "testPresets": [BASE]}
    (folder / "more/base.json").write_text(json.dumps(included))
    test = {"name": "quick", "inherits": "base", **fields}
    top = {"version": version, "include": ["more/base.json"], "testPresets": [test]}
    (folder / "CMakePresets.json").write_text(json.dumps(top))
    return presets.load("quick", folder)


@pytest.mark.parametrize(("version", "folder"), [(11, ""), (12, "more")])
def test_an_inherited_file_dir_depends_on_the_version(tmp_path, version, folder):
    preset = load(tmp_path, version)
    assert preset.resource_file == str(tmp_path / folder / "gpus.json")
    assert preset.environment == {"A": str(tmp_path)}


def test_an_empty_text_is_inherited_unless_it_is_a_variable(tmp_path):
    preset = load(tmp_path, configuration="", environment={"A": ""})
    assert (preset.configuration, preset.environment) == ("Debug", {"A": ""})


def test_a_comment_is_no_variable_and_two_dollars_begin_no_macro(tmp_path):
    preset = load(tmp_path, environment={"$comment": ["why"], "A": "$${sourceDir}"})
    assert preset.environment == {"A": "$${sourceDir}"}


def test_a_linked_file_includes_the_files_beside_the_link(tmp_path):
    before = load(tmp_path)
    (tmp_path / "CMakePresets.json").rename(tmp_path / "more/top.json")
    (tmp_path / "CMakePresets.json").symlink_to("more/top.json")
    assert presets.load("quick", tmp_path) == before


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"execution": {"timeout": "30"}}, "not valid"),
        ({"configuration": 1}, "not valid"),
        ({"environment": {"A": "\0"}}, "not valid"),
        ({"environment": {"A=B": "1"}}, "not valid"),
        ({"inherits": "bsae"}, "refers to 'bsae'"),
    ],
)
def test_a_value_that_cannot_be_used_is_refused(tmp_path, fields, error):
    with pytest.raises(UsageError, match=error):
        load(tmp_path, **fields)
