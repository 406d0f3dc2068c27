"""The detector in DETECTOR, on a model of each family that sees red and blue squares."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper
import onnx.parser
from PIL import Image

SIDE = 96
STRIDES = (8, 16, 32)


def write_model(path, family, classes=2):
    """Each cell of the grids is a box. It scores for class 0 as far as it is red, and for the last class blue.

    The finest grid's boxes are duplicates: nearly those of the next grid, with lower scores.
    """
    x, y, stride = np.array([(x, y, s) for s in STRIDES for y in range(SIDE // s) for x in range(SIDE // s)]).T
    fine = stride == 8
    centres = [np.where(fine, cell // 2 * 2 + 1, cell + 0.5) for cell in (x, y)]
    sizes = [np.where(fine, side / 8, 1) for side in (16, 14)]
    if family == "x":
        boxes = [centres[0] - x, centres[1] - y, *np.log(sizes)]
    else:
        boxes = [value * stride for value in centres + sizes]
    fields = np.array(boxes + ([] if family == "v8" else [0.5 + 0 * x]) + [0 * x] * classes)
    weights = np.zeros((len(fields), 3))
    weights[[-classes, -1]] = [[1, -1, -1], [-1, -1, 1]]
    constants = {
        "weights": weights[:, ::-1] / 255 if family == "x" else weights,
        "trust": np.select([fine, stride == 16], [0.85, 0.9], 0),
        "fields": fields,
    }
    pools = " ".join(
        f"p{s} = AveragePool<kernel_shape = [{s}, {s}], strides = [{s}, {s}]>(image) c{s} = Reshape(p{s}, flat)"
        for s in STRIDES
    )
    last = {
        "x": "y = Transpose<perm = [0, 2, 1]>(all)",
        "v5": "t = Transpose<perm = [0, 2, 1]>(all) y = Concat<axis = 1>(t, t, t)",
        "v8": "y = Identity(all)",
    }[family]
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 13]>
        g (float[N, 3, {SIDE}, {SIDE}] image) => (float y) <int64[3] flat = {{1, 3, -1}}> {{
            {pools} colours = Concat<axis = 2>(c8, c16, c32)
            seen = MatMul(weights, colours) scores = Mul(seen, trust) all = Add(scores, fields) {last} }}"""
    )
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(value.astype(np.float32), name))
    onnx.save(model, str(path))


class DetectorTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        # Eight times the model's size, and not square. Each square fills a cell of stride 16.
        self.photo = np.zeros((384, 768, 3), np.uint8)
        self.photo[128:256, 128:256, 0] = 255
        self.photo[256:384, 384:512, 2] = 250
        Image.fromarray(self.photo).save(self.folder / "photo.png")

    def detect(self, *arguments, status=0):
        run = subprocess.run([os.environ["DETECTOR"], *arguments], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(run.returncode, status, run.stderr)
        return run.stdout + run.stderr

    def test_each_family_finds_both_squares_once(self):
        for family, red, blue in (("x", 0.45, 0.44), ("v5", 0.45, 0.44), ("v8", 0.9, 0.88)):
            with self.subTest(family):
                write_model(self.folder / "model.onnx", family)
                found = self.detect("model.onnx", "photo.png", "boxes.png", "0.2").splitlines()
                self.assertEqual(found[0], f"class 1 {blue:.2f} from (384, 256) to (512, 384)")
                self.assertEqual(found[1], f"class 0 {red:.2f} from (128, 128) to (256, 256)")
                self.assertEqual(len(found), 2)

    def test_the_picture_has_frames_and_captions_and_is_otherwise_the_photo(self):
        write_model(self.folder / "model.onnx", "v8", classes=80)
        self.assertRegex(self.detect("model.onnx", "photo.png", "boxes.png", "0.89"), "^person 0.90 .*\n$")
        changed = (np.array(Image.open(self.folder / "boxes.png")) != self.photo).any(axis=2)
        rows, columns = np.nonzero(changed)
        self.assertEqual((columns.min(), rows.min(), columns.max(), rows.max()), (128, 128, 255, 255))
        self.assertTrue(changed[255, 128:256].all() and changed[128:256, 255].all() and changed[130:140, 130:170].all())
        self.assertFalse(changed[145:255, 129:255].any())

    def test_bad_input_is_declined_and_writes_nothing(self):
        write_model(self.folder / "model.onnx", "x")
        relu = '<ir_version: 8, opset_import: ["" : 13]> g (float[1, 3, 8, 8] x) => (float y) { y = Relu(x) }'
        onnx.save(onnx.parser.parse_model(relu), str(self.folder / "relu.onnx"))
        for arguments, cause in (
            ("model.onnx", "usage"),
            ("model.onnx model.onnx boxes.png", "cannot read the picture"),
            ("photo.png photo.png boxes.png", "ONNX"),
            ("relu.onnx photo.png boxes.png", "not a list of boxes"),
            ("model.onnx photo.png boxes.png 2", "from 0 to 1"),
            ("model.onnx photo.png boxes.jpg", ".png"),
            ("model.onnx photo.png missing/boxes.png", "cannot write"),
        ):
            self.assertIn(cause, self.detect(*arguments.split(), status=2))
        self.assertEqual({path.name for path in self.folder.iterdir()}, {"model.onnx", "relu.onnx", "photo.png"})
