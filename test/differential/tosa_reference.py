"""Runs TOSA models in Arm's reference model, from the package tosa-tools."""

import importlib.util
import json
import subprocess
from pathlib import Path

import numpy as np

PACKAGE = importlib.util.find_spec("tosa_tools")
UNPREDICTABLE = 1  # The program's exit status when the data breaks a REQUIRE.


def run_reference(folder, model, inputs, outputs):
    """`inputs` maps names to arrays and `outputs` lists names. Returns their arrays, or None if unpredictable."""
    # The program is used because the package's Python binding cannot return INT48.
    program = Path(PACKAGE.submodule_search_locations[0]) / "bin/tosa_reference_model"
    (folder / "model.tosa").write_bytes(model)
    for index, array in enumerate(inputs.values()):
        np.save(folder / f"in{index}.npy", array)
    description = {
        "tosa_file": "model.tosa",
        "ifm_name": list(inputs),
        "ifm_file": [f"in{index}.npy" for index in range(len(inputs))],
        "ofm_name": outputs,
        "ofm_file": [f"out{index}.npy" for index in range(len(outputs))],
    }
    (folder / "desc.json").write_text(json.dumps(description))
    done = subprocess.run([program, "--test_desc", folder / "desc.json", "--tosa_level", "NONE"], capture_output=True)
    if done.returncode == UNPREDICTABLE:
        return None
    assert done.returncode == 0, done.stderr.decode()
    return [np.load(folder / name) for name in description["ofm_file"]]
