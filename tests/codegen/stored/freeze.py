"""Writes a release's folder: freeze.py ZANT FOLDER. It needs onnx, onnxruntime and a C++ compiler.

The folder gets what the program ZANT compiles each of SAMPLES to, and a main.cpp with ONNX Runtime's results.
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
PREDICT = "{0}_predict"
WITH_ROWS = "[](void* arena, auto... tensors) {{ return {0}_predict(arena, 8, tensors...); }}"
IN_BLOCKS = "as_one_call({0}_process, {1}_STATE_BYTES)"

# Each has a name, a model, the flags of `zant compile`, and the function that `check` calls.
SAMPLES = [
    ("net", model.every_kernel, [], PREDICT),
    ("bounded", model.with_open_rows, ["--max", "rows=9"], WITH_ROWS),
    ("bf16", model.exact_in_bf16, ["--precision", "bf16"], PREDICT),
    ("plain", model.firmware, ["--target", "cortex-m0plus"], PREDICT),
    ("dsp", model.firmware, ["--target", "cortex-m4", "--ram", "5000"], PREDICT),
    ("helium", model.firmware, ["--target", "cortex-m55"], PREDICT),
    ("signal", model.causal, ["--stream"], IN_BLOCKS),
]


def includes(name):
    return f'#include "{name}.h"\n#include "{name}.hpp"\n'


def expected_outputs(onnx_file):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(onnx_file, options)
    # As `sample` in check.hpp. An open size takes what x has left.
    x_shape = [size if isinstance(size, int) else -1 for size in session.get_inputs()[0].shape]
    x, frame = (np.arange(np.prod(shape)).reshape(shape) * 37 % 251 for shape in (model.X_SHAPE, model.FRAME_SHAPE))
    given = {"x": (x.reshape(x_shape) / 128 - 1).astype(np.float32), "frame": frame.astype(np.uint8)}
    results = session.run(None, {port.name: given[port.name] for port in session.get_inputs()})
    return {port.name: result.ravel() for port, result in zip(session.get_outputs(), results, strict=True)}


def scratch_limits(work, name):
    """A static_assert for each step, with the scratch that it takes today."""
    steps = [f"{name}_model::{step}" for step in re.findall(r"> (step_\d+)\{", (work / f"{name}.hpp").read_text())]
    prints = "".join(f'std::printf("%td\\n", scratch_of<{step}>);' for step in steps)
    (work / "sizes.cpp").write_text(f'#include "check.hpp"\n{includes(name)}int main() {{ {prints} }}\n')
    flags = ["-std=c++20", "-DZANT_NO_SIMD", "-I", HERE, "-I", HERE.parents[2] / "include"]
    subprocess.run(["c++", *flags, work / "sizes.cpp", "-o", work / "sizes"], check=True)
    sizes = subprocess.check_output([work / "sizes"], text=True).split()
    return [f"static_assert(scratch_of<{step}> <= {size});" for step, size in zip(steps, sizes, strict=True)]


def check_source(name, function, outputs):
    lines = ["", f"static int check_{name}() {{", "    Output outputs[]{"]
    for output, values in outputs.items():
        entry = f'{{"{name} {output}", {{{", ".join(f"{value:.7g}" for value in values)}}}}},'
        lines += textwrap.wrap(entry, 120, initial_indent=" " * 8, subsequent_indent=" " * 12, break_on_hyphens=False)
    sizes = f"{name.upper()}_ARENA_BYTES, {np.prod(model.X_SHAPE)}, {np.prod(model.FRAME_SHAPE)}"
    return [*lines, "    };", f"    return check({function.format(name, name.upper())}, {sizes}, outputs);", "}"]


def main(zant, folder):
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        names = [name for name, *_ in SAMPLES]
        lines = ["// Written by freeze.py.", '#include "check.hpp"', "".join(map(includes, names))]
        for name, build, flags, function in SAMPLES:
            (work / "model.onnx").write_bytes(build().SerializeToString())
            subprocess.run([zant, "compile", work / "model.onnx", "-o", work, "--name", name, *flags], check=True)
            if function == PREDICT:
                lines += scratch_limits(work, name)
            lines += check_source(name, function, expected_outputs(work / "model.onnx"))
        lines += ["", "int main() {", f"    return {' | '.join(f'check_{name}()' for name in names)};", "}", ""]
        (work / "main.cpp").write_text("\n".join(lines))
        folder.mkdir()  # Fails for a release that has its folder.
        for file in ["main.cpp", *(f"{name}.{kind}" for name in names for kind in ("h", "hpp", "cpp"))]:
            (folder / f"{file}.frozen").write_bytes((work / file).read_bytes())


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
