import csv
import re
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import bitlane
from support.tflite_model import Model

SAVERS = {
    "a b é.npy": np.save,
    "fortran.npy": lambda path, x: np.save(path, np.asfortranarray(x)),
    "named.npz": lambda path, x: np.savez(path, **{"image:0": x, "labels": 1}),
    "any.npz": lambda path, x: np.savez(path, pictures=x),
    "x.BIN": lambda path, x: x.tofile(path),
    "x.csv": lambda path, x: Path(path).write_bytes(b"\xef\xbb\xbf" + b" ,\r\n".join(b"%d" % v for v in x.flat)),
    "hex.txt": lambda path, x: Path(path).write_text(str([hex(v) for v in x.tobytes()]).replace("'", "")),
}


@pytest.fixture
def session(network_path):
    return bitlane.Session(network_path)


@pytest.fixture
def logits(session, images):
    return np.stack([session.run([image])[0] for image in images])


@pytest.mark.parametrize("rows", [0, slice(None)], ids=["one", "stack"])
@pytest.mark.parametrize("name", SAVERS)
def test_every_kind_of_file_gives_the_same_result(cli, network_path, images, logits, name, rows):
    SAVERS[name](name, images[rows])
    cli("run", network_path, "--input", name, "--output-dir", "new/out")
    np.testing.assert_array_equal(np.load("new/out/out0.npy"), logits[rows], strict=True)


def test_a_stack_may_take_the_place_of_the_batch_axis(cli, network_path, images, logits):
    np.save("x.npy", images[:, 0])
    cli("run", network_path, "--input", "x.npy", "--output-dir", "out")
    np.testing.assert_array_equal(np.load("out/out0.npy"), logits)


def test_quantizes_and_dequantizes_on_request(cli, network_path, session, images, logits):
    np.save("x.npy", session.inputs[0].dequantize(images[0]).astype(">f8"))
    assert "--quantize" in cli.refusal("run", network_path, "--input", "x.npy")
    cli("run", network_path, "--input", "x.npy", "--quantize", "--dequantize", "--output-dir", "out")
    np.testing.assert_array_equal(np.load("out/out0.npy"), session.outputs[0].dequantize(logits[0]), strict=True)


def test_an_image_is_classified(cli, network_path, images, logits):
    Image.fromarray((images[0, 0].astype(int) + 128).astype(np.uint8)).save("x.png")
    best = cli.json("run", network_path, "--input", "x.png")["outputs"][0]["largest"][0]
    assert best == {"index": logits[0].argmax(), "value": logits[0].max()}


def test_an_image_is_resized_and_scaled(cli, network_path):
    Image.new("RGBA", (40, 25), (255, 0, 51, 255)).save("x.png")
    cli("run", network_path, "--input", "x.png", "--pixel-range", "-1", "1", "--trace", "--output-dir", "out")
    np.testing.assert_array_equal(np.load("out/trace.npz")["image:0"], np.broadcast_to([22, -18, -10], (1, 6, 6, 3)))


def test_an_image_may_be_channels_first(cli):
    model = Model()
    Path("model").write_bytes(model.finish(model.input([1, 3, 2, 4], "uint8")))
    pixels = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)
    Image.fromarray(pixels).save("x.png")
    cli("run", "model", "--input", "x.png", "--output-dir", "out")
    np.testing.assert_array_equal(np.load("out/out0.npy")[0], pixels.transpose(2, 0, 1))


def test_a_bad_sample_is_reported_and_the_rest_are_kept(cli, network_path, images, logits):
    Path("data").mkdir()
    for row, image in enumerate(images):
        np.save(f"data/{row}.npy", image)
    Path("data/1.npy").write_bytes(Path("data/1.npy").read_bytes()[:-9])
    Path("data/2.npy").rename("data/2.jpg")
    cli("run", network_path, "--input", "data", "--output-dir", "out", status=1)
    assert "data/1.npy" in cli.err and "data/2.jpg" in cli.err
    np.testing.assert_array_equal(np.load("out/out0.npy")[[0, 3]], logits[[0, 3]])
    rows = csv.DictReader(Path("out/samples.csv").read_text().splitlines())
    assert [row["sample"] for row in rows if not row["error"]] == ["data/0.npy", "data/3.npy"]


def test_a_refusal_leaves_earlier_results(cli, network_path):
    cli("run", network_path, "--random", "--output-dir", "out")
    before = Path("out/out0.npy").read_bytes()
    np.save("x.npy", np.full((1, 6, 6, 3), np.nan))
    assert "NaN" in cli.refusal("run", network_path, "--input", "x.npy", "--quantize", "--output-dir", "out")
    assert [path.read_bytes() for path in Path("out").iterdir()] == [before]


def test_random_input_follows_its_seed(cli, network_path):
    first, again, other = (cli.json("run", network_path, "--random", "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other


def test_stream_carries_state(cli, lstm_path, clips):
    np.save("x.npy", clips)
    cli("run", lstm_path, "--input", "x.npy", "--stream", "--output-dir", "out")
    stream = bitlane.Session(lstm_path).stream()
    np.testing.assert_array_equal(np.load("out/out0.npy"), [stream.run([clip])[0] for clip in clips])


def test_c_arrays_compile_to_the_traced_bytes(cli, network_path, session, images):
    np.save("x.npy", images[0])
    cli("run", network_path, "--input", "x.npy", "--trace", "c", "--output-dir", "out")
    names = re.findall(r"tensor_\w+", Path("out/trace.h").read_text())
    writes = "".join(f"fwrite({name}, sizeof {name}, 1, stdout);" for name in names)
    Path("main.c").write_text(f'#include <stdio.h>\n#include "out/trace.h"\nint main(void) {{ {writes} }}')
    subprocess.run(["gcc", "-std=c99", "-pedantic", "-Wall", "-Werror", "main.c"], check=True)
    assert subprocess.check_output("./a.out") == b"".join(x.tobytes() for x in session.trace([images[0]]).values())


def test_checksums_are_zlibs(cli, network_path, images, logits):
    np.save("x.npy", images[0])
    cli("run", network_path, "--input", "x.npy", "--trace", "crc32", "--output-dir", "out")
    assert Path("out/trace.crc32").read_text().endswith(f"_logits {zlib.crc32(logits[0].tobytes()):08x}\n")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "image:0"),
        (["--input", "absent.npy"], "absent.npy"),
        (["--input", "channels_first.npy"], "int8[1, 6, 6, 3]"),
        (["--input", "empty.npy"], "empty.npy"),
        (["--input", "empty.npz"], "empty.npz"),
        (["--input", "empty.bin"], "empty.bin"),
        (["--input", "objects.npy"], "objects.npy"),
        (["--input", "large.txt"], "200"),
        (["--random", "2"], "--output-dir"),
        (["--input", "words.npy"], "holds int32; expected"),
        (["--random", "--threads", "0"], "--threads: got '0'; expected a whole number from 1"),
        (["--random", "--seed", "x"], "--seed: got 'x'; expected a whole number"),
        (["--random", "--pixel-range", "nan", "1"], "got 'nan'; expected a finite number"),
        (["--random", "--shape", "1,2"], "--shape: got '1,2'; expected an input's name"),
        (["--random", "--max-isa", "a\nb"], r"a\nb"),
        (["--random", "--output-dir", "empty.npy"], "--output-dir empty.npy: File exists; expected a folder"),
    ],
)
def test_a_refusal_is_one_line(cli, network_path, arguments, cause):
    np.save("channels_first.npy", np.zeros((1, 3, 6, 6), np.int8))
    np.save("words.npy", np.zeros((1, 6, 6, 3), np.int32))
    np.save("objects.npy", np.array([None]))
    Path("large.txt").write_text("200 " * 108)
    for suffix in ("npy", "npz", "bin"):
        Path(f"empty.{suffix}").touch()
    assert cause in cli.refusal("run", network_path, *arguments)


def test_runs_as_a_module():
    result = subprocess.run([sys.executable, "-m", "bitlane", "run", "absent"], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)


@pytest.mark.parametrize("dtype", ["float64", "uint64", "complex64"])
@pytest.mark.filterwarnings("error")
def test_runs_models_of_wide_types(cli, echo, dtype):
    path, x = echo(dtype=dtype), np.array([[1, 7, 3, 2]], dtype)
    np.save("x.npy", x)
    Path("x.csv").write_text("1,7,3,2")
    for source in ("x.npy", "x.csv"):
        np.testing.assert_array_equal(cli.outputs(path, "--input", source, "--trace", "npz"), x, strict=True)
        assert "largest: [1] 7" in cli.out
    cli("compare", path, "--input", "x.npy", "--against", "out/trace.npz")
    cli("compare", path, "--against", "out")
    cli("bench", path, "--seconds", "0")
