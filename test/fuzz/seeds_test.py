"""The fuzzer starts from every operator that the importers lower, and from every kind of file."""

import json
from collections import defaultdict

import pytest

import bitlane
from fuzz import seeds
from operator_table import registered

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def files():
    """By target and name."""
    found = defaultdict(dict)
    for target, name, contents in seeds.files(1):
        found[target][name] = contents
    return found


def loads(contents):
    try:
        bitlane.Session(contents, threads=1, backends=[])
    except bitlane.ModelError:
        return False
    return True


def values_of(keys, files, target):
    """What the seeds hold under these keys. The fuzzer keeps only those that are short and that load."""
    found = set()
    for name, text in files[f"{target}_json"].items():
        if len(files[target][name]) <= seeds.LONGEST and loads(files[target][name]):
            json.loads(text, object_hook=lambda table: found.update(table.get(key) for key in keys))
    return found


def test_every_tflite_operator_has_a_seed(files):
    assert registered("graph/tflite/*/*.cc") - values_of(["builtin_code", "custom_code"], files, "tflite") == set()


def test_every_tosa_operator_has_a_seed(files):
    lowered = registered("graph/tosa/*.cc") | {"COND_IF", "CUSTOM", "WHILE_LOOP"}
    assert lowered - values_of(["op"], files, "tosa") == set()


def test_the_bundles_load(files):
    bundles = [contents for contents in files["tflite"].values() if contents.startswith(b"LITERTLM")]
    assert bundles
    assert all(map(loads, bundles))
