"""What the tests of the zant program share: models from text, and calls of the program in ZANT."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser


def model_of(graph, **constants):
    """A graph in ONNX's text form. A constant is a value, or a tuple for random floats of that shape.

    Each node is named after its first output.
    """
    model = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 13]>' + graph)
    for name, given in constants.items():
        value = random(*given) if isinstance(given, tuple) else np.asarray(given)
        value = value.astype(np.float32) if value.dtype == np.float64 else value
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    for node in model.graph.node:
        node.name = node.output[0]
    return model


def random(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


class ProgramTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def zant(self, *arguments, status=0):
        """Standard output, or standard error if the program is to decline."""
        run = subprocess.run([os.environ["ZANT"], *arguments], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        return run.stderr if status == 2 else run.stdout

    def save(self, model, name="model.onnx", **options):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        onnx.save(model, str(self.folder / name), **options)
        return name

    def input_flags(self, *arrays):
        flags = []
        for position, array in enumerate(arrays):
            np.save(self.folder / f"input_{position}.npy", array)
            flags += ["-i", f"input_{position}.npy"]
        return flags

    def run_model(self, name, *arrays):
        self.zant("run", name, *self.input_flags(*arrays), "-o", "out")
        return [np.load(path) for path in sorted((self.folder / "out").iterdir())]

    def plan(self, name, *flags):
        return json.loads(self.zant("plan", name, "--json", *flags))
