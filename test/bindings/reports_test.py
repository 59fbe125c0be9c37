import json
from pathlib import Path

import pytest

import bitlane


def test_info(cli):
    report = cli.json("info")
    assert (report["version"], report["isas"]) == (bitlane.__version__, bitlane.isas())
    assert ("xnnpack is left out" in cli("info")) == ("xnnpack" not in report["backends"])


def test_inspect_shows_tensors_and_reasons(cli, network_path):
    report, text = cli.json("inspect", network_path), cli("inspect", network_path)
    assert report["inputs"][0]["shape"] == [1, 6, 6, 3]
    assert {node for step in report["plan"] for node in step["nodes"]} == {0, 1, 2, 3}
    reasons = [reason for step in report["plan"] for reason in step["declined"].values()]
    assert reasons and all(reason in text for reason in reasons)


def test_names_stay_text(cli, network):
    network.fields["tensors"][0]["name"] = 'a"]\x1b[2J\n\\'
    Path("model").write_bytes(network.finish())
    assert r'a"]\x1b[2J\n' in cli("inspect", "model", "--dot", "model.dot")
    drawing = Path("model.dot").read_text()
    assert r'label="a\"]\\x1b[2J\\n\\"]' in drawing
    assert all(edge in drawing for edge in ("in0 -> n0", "n0 -> n1", "n0 -> n2", "n1 -> n2", "n3 -> out0"))


def test_profile_counts_every_node_once(cli, network_path):
    nodes = cli.json("profile", network_path, "--seconds", "0", "--perfetto", "trace.json")["nodes"]
    assert [index for node in nodes for index in node["nodes"]] == [0, 1, 2, 3]
    assert sum(node["macs"] for node in nodes) == 288 * 27 + 288 * 9 + 288 * 200
    assert sum(node["share"] for node in nodes) == pytest.approx(1)
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [event["dur"] for event in events] == [node["microseconds"] for node in nodes]
    assert "FULLY_CONNECTED" in cli("profile", network_path, "--seconds", "0")


def test_bench_gives_ordered_percentiles(cli, network_path):
    report = cli.json("bench", network_path, "--seconds", "0.01", "--callers", "2")
    latencies = [report["latency_ms"][name] for name in ("min", "p50", "p90", "p99", "max")]
    assert report["runs"] >= 2 and latencies == sorted(latencies)


def test_bench_refuses_a_time_that_it_cannot_wait(cli, network_path):
    assert "expected 0 to 1e9 seconds" in cli.refusal("bench", network_path, "--seconds", "1e300")
