import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

import bitlane
from support.flatbuffer import Schema
from support.tflite_model import Model

INDICES = {"image:0": 0, "net/conv;bias": 3, "net/dw": 6, "net/add": 7, "logits": 10}


@pytest.fixture
def trace(cli, network_path, images):
    np.save("x.npy", images[0])
    return bitlane.Session(network_path).trace([images[0]])


@pytest.fixture
def faulty(network, images):
    """The trace of a device on which one channel of the depthwise convolution has the wrong bias."""
    good = network.root["buffers"][4]["data"].tobytes()
    bad = np.frombuffer(good, np.int32) + np.int32([0, 0, 500, 0, 0, 0, 0, 0])
    return bitlane.Session(network.finish().replace(good, bad.tobytes())).trace([images[0]])


@pytest.fixture
def compare(cli, network_path, trace):
    def run(dump, *arguments):
        if isinstance(dump, dict):
            np.savez("dump.npz", **dump)
        path = "dump.npz" if isinstance(dump, dict) else dump
        return cli.json("compare", network_path, "--input", "x.npy", "--against", path, *arguments, status=1)

    return run


def verdicts(report):
    return [tensor["verdict"] for tensor in report["tensors"]]


@pytest.mark.parametrize(("form", "suffix"), [("npz", ".npz"), ("npy", ""), ("raw", ""), ("crc32", ".crc32")])
def test_every_form_of_trace_compares_equal(cli, network_path, images, form, suffix):
    np.save("x.npy", images)
    cli("run", network_path, "--input", "x.npy", "--trace", form, "--output-dir", "out")
    report = cli.json("compare", network_path, "--input", "x.npy", "--against", f"out/trace{suffix}")
    assert (report["first_difference"], verdicts(report), report["calls"]) == (None, ["equal"] * 5, 4)


def test_names_one_altered_value(compare, trace):
    trace["net/dw"][0, 2, 3, 4] ^= 4
    report = compare(trace)
    facts = {"tensor": "net/dw", "op": "DEPTHWISE_CONV_2D", "count": 1, "largest": 4, "first_index": [0, 2, 3, 4]}
    assert facts.items() <= report["first_difference"].items()
    assert verdicts(report) == ["equal", "equal", "causes", "equal", "equal"]


def test_tells_causes_from_heirs(compare, faulty):
    assert verdicts(compare(faulty)) == ["equal", "equal", "causes", "inherits", "inherits"]
    faulty["logits"][0, 0] ^= 1
    report = compare(faulty)
    assert (report["tensors"][-1]["verdict"], report["tensors"][-1]["own"]["count"]) == ("causes", 1)
    assert report["explanations"] == []


def test_a_partial_dump_widens_the_blame(compare, faulty):
    del faulty["net/dw"]
    first = compare({**faulty, "weights": np.zeros(3)})["first_difference"]
    assert (first["tensor"], first["unseen_nodes"]) == ("net/add", [1])


def test_checksums_find_the_first_difference_only(compare, faulty):
    lines = [f"{name} = 0x{zlib.crc32(array.tobytes()):X}\r\n" for name, array in reversed(faulty.items())]
    Path("log.txt").write_text("".join(lines), "utf-8-sig")
    assert verdicts(compare("log.txt")) == ["equal", "equal", "causes", "unknown", "unknown"]


def test_reads_a_folder_of_mixed_files(compare, faulty):
    Path("série 1/net").mkdir(parents=True)
    np.save("série 1/net/conv;bias.npy", np.asfortranarray(faulty["net/conv;bias"].astype(">i4")))
    Path("série 1/006.txt").write_text(",\t\r\n".join(map(str, faulty["net/dw"].flat)), "utf-8-sig")
    faulty["net/add"].tofile("série 1/net_add.bin")
    assert compare("série 1")["tensors"] == compare(faulty)["tensors"][1:4]


def test_reads_tflite_micros_output_and_its_inputs(cli, network_path, faulty):
    schema = Schema("""
        table Tensor { input: uint; index: uint; shape: [int]; type: byte; data: [ubyte]; }
        table Subgraph { outputs: [Tensor]; index: uint; }
        table Model { inputs: [Tensor]; subgraphs: [Subgraph]; }
        root_type Model; file_identifier "NONE";""")
    first, *rest = ({"index": INDICES[name], "data": x.view(np.uint8).ravel()} for name, x in faulty.items())
    subgraphs = [{"outputs": rest}, {"outputs": rest, "index": 1}]
    Path("layers").write_bytes(schema.pack({"inputs": [first], "subgraphs": subgraphs}))
    report = cli.json("compare", network_path, "--against", "layers", status=1)
    assert verdicts(report) == ["equal", "equal", "causes", "inherits", "inherits"]


@pytest.mark.parametrize("settings", [{"arithmetic": "litert"}, {"rounding": "single"}])
def test_names_the_setting_that_explains_a_dump(compare, network_path, images, settings):
    report = compare(bitlane.Session(network_path, **settings).trace([images[0]]))
    assert report["explanations"][0] == settings


def test_follows_a_stream(cli, lstm_path, clips):
    session = bitlane.Session(lstm_path)
    stream = session.stream()
    outputs = np.stack([stream.run([clip])[0] for clip in clips])
    outputs[2, 0, 3:] ^= 1
    np.savez("late.npz", x=clips, y=outputs)
    assert "call 2, time step 3" in cli("compare", lstm_path, "--against", "late.npz", "--stream", status=1)
    np.savez("wiped.npz", x=clips, y=[session.run([clip])[0] for clip in clips])
    report = cli.json("compare", lstm_path, "--against", "wiped.npz", "--stream", status=1)
    assert (report["first_difference"]["call"], report["explanations"]) == (1, [{"state": "wiped"}])


def test_floats_have_a_tolerance_and_nan_is_reported(cli):
    model = Model()
    x = model.input([3], "float32", name="x")
    Path("model").write_bytes(model.finish(model.op("ADD", [x, x], model.tensor([3], "float32", name="y"))))
    np.savez("near.npz", x=[1.0, 2, 3], y=[2.00001, 4, 6])
    cli("compare", "model", "--against", "near.npz")
    cli("compare", "model", "--against", "near.npz", "--float-tolerance", "0", status=1)
    np.savez("nan.npz", x=[1.0, 2, 3], y=[2, np.nan, 6])
    first = cli.json("compare", "model", "--against", "nan.npz", "--html", "page", status=1)["first_difference"]
    assert (first["found"], first["largest"]) == ("nan", None)


@pytest.mark.parametrize(
    ("dump", "cause"),
    [
        ({"other": np.zeros(3)}, "matches no tensor"),
        ({"image:0": np.zeros((1, 6, 6, 3), int), "other": 0}, "but the inputs"),
        ({"net/dw": np.zeros((1, 8, 6, 6), int)}, "int8[1, 6, 6, 8]"),
        ({"logits": np.zeros(200)}, "float64"),
        ({"logits": np.full(200, 255)}, "255"),
        ({"logits": np.zeros(400, int)}, "2 calls"),
        ({"logits": np.zeros(200, int), "10": np.zeros(200, int)}, "another entry"),
    ],
)
def test_refuses_a_dump_that_does_not_fit(cli, network_path, trace, dump, cause):
    np.savez("dump.npz", **dump)
    assert cause in cli.refusal("compare", network_path, "--input", "x.npy", "--against", "dump.npz")


def test_refuses_a_file_that_is_no_dump(cli, network_path, trace):
    for path in ("x.npy", network_path):
        assert str(path) in cli.refusal("compare", network_path, "--input", "x.npy", "--against", path)


def test_the_page_plots_the_errors_and_escapes_names(cli, network, faulty):
    network.fields["tensors"][6]["name"] = "<script>"
    Path("model").write_bytes(network.finish())
    np.savez("dump.npz", **{str(INDICES[name]): array for name, array in faulty.items()})
    cli("compare", "model", "--against", "dump.npz", "--html", "page.html", status=1)
    page = Path("page.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert (page.count('<rect class="all"'), page.count('<rect class="own"')) == (6, 2)


def test_extracts_the_guilty_node_without_other_weights(cli, compare, network, faulty):
    report = compare(faulty, "--extract", "bug.zip")
    shutil.unpack_archive("bug.zip", "bug")
    alone = cli.json("compare", "bug/model.tflite", "--input", "bug/in0.npy", "--against", "bug/dump", status=1)
    assert alone["traced"] == 2 and alone["first_difference"]["own"] == report["first_difference"]["own"]
    assert network.root["buffers"][5]["data"].tobytes() not in Path("bug/model.tflite").read_bytes()

    litert = Interpreter("bug/model.tflite", experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    litert.allocate_tensors()
    litert.set_tensor(3, np.load("bug/in0.npy"))
    litert.invoke()
    np.testing.assert_array_equal(litert.get_tensor(6), np.load("bug/expected/out0.npy"))
