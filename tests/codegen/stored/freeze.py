"""Writes a release's folder: freeze.py ZANT FOLDER. It needs onnx, onnxruntime and a C++ compiler.

The folder gets what the program ZANT compiles model.py to, and a main.cpp with ONNX Runtime's results.
"""

import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import model
import numpy as np
import onnxruntime

HERE = Path(__file__).resolve().parent
INCLUDES = '#include "check.hpp"\n#include "net.h"\n#include "net.hpp"\n'


def expected_outputs(onnx_file):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(onnx_file, options)
    # As `sample` in check.hpp.
    x, frame = (np.arange(np.prod(shape)).reshape(shape) * 37 % 251 for shape in (model.X_SHAPE, model.FRAME_SHAPE))
    results = session.run(None, {"x": (x / 128 - 1).astype(np.float32), "frame": frame.astype(np.uint8)})
    return {port.name: result.ravel() for port, result in zip(session.get_outputs(), results, strict=True)}


def scratch_limits(work):
    """A static_assert for each step, with the scratch that it takes today."""
    steps = re.findall(r"> (step_\d+)\{", (work / "net.hpp").read_text())
    prints = "".join(f'std::printf("%td\\n", scratch_of<net_model::{step}>);' for step in steps)
    (work / "sizes.cpp").write_text(f"{INCLUDES}int main() {{ {prints} }}\n")
    flags = ["-std=c++20", "-DZANT_NO_SIMD", "-I", HERE, "-I", HERE.parents[2] / "include"]
    subprocess.run(["c++", *flags, work / "sizes.cpp", "-o", work / "sizes"], check=True)
    sizes = subprocess.check_output([work / "sizes"], text=True).split()
    return [f"static_assert(scratch_of<net_model::{step}> <= {size});" for step, size in zip(steps, sizes, strict=True)]


def main_source(outputs, limits):
    lines = ["// Written by freeze.py.", INCLUDES, *limits, "", "int main() {", "    Output outputs[]{"]
    for name, values in outputs.items():
        entry = f'{{"{name}", {{{", ".join(f"{value:.7g}" for value in values)}}}}},'
        lines += textwrap.wrap(entry, 120, initial_indent=" " * 8, subsequent_indent=" " * 12, break_on_hyphens=False)
    sizes = "NET_ARENA_BYTES, NET_INPUT_0_SIZE, NET_INPUT_1_SIZE"
    return "\n".join([*lines, "    };", f"    return check(net_predict, {sizes}, outputs);", "}", ""])


def main(zant, folder):
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        (work / "net.onnx").write_bytes(model.build().SerializeToString())
        subprocess.run([zant, "compile", work / "net.onnx", "-o", work, "--name", "net"], check=True)
        (work / "main.cpp").write_text(main_source(expected_outputs(work / "net.onnx"), scratch_limits(work)))
        folder.mkdir()  # Fails for a release that has its folder.
        for file in ("net.h", "net.hpp", "net.cpp", "main.cpp"):
            (folder / f"{file}.frozen").write_bytes((work / file).read_bytes())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
