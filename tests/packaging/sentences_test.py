"""The example in SENTENCES, on a model that gives each token an axis of its own."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import onnx
import onnx.parser

PIECES = ["[CLS]", "[SEP]", "[UNK]", "cafe", "##s", "!", "tea"]
MODEL = """<ir_version: 8, opset_import: ["": 17]>
g (int64[1, n] attention_mask, int64[1, n] input_ids) => (float[1, n, 7] y) {
    depth = Constant<value = int64 {7}>()
    values = Constant<value = float[2] {0, 1}>()
    ids = Mul(input_ids, attention_mask)
    y = OneHot(ids, depth, values)
}"""


class SentencesTest(unittest.TestCase):
    def run_on(self, lines):
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(onnx.parser.parse_model(MODEL), f"{folder}/model.onnx")
            Path(folder, "vocab.txt").write_text("\r\n".join(PIECES), encoding="utf-8-sig")
            command = [os.environ["SENTENCES"], f"{folder}/model.onnx", f"{folder}/vocab.txt", "cafes!"]
            return subprocess.run(command, input=lines, capture_output=True, check=False)

    def test_the_cosine_counts_shared_tokens(self):
        lines = self.run_on("CAFÉS !\r\ntea\ncafe teax\n".encode()).stdout.decode().splitlines()
        for line, cosine in zip(lines, [1, 2 / (5 * 3) ** 0.5, 3 / (5 * 4) ** 0.5], strict=True):
            self.assertAlmostEqual(float(line.split()[0]), cosine, places=3)

    def test_other_encodings_are_named(self):
        self.assertIn(b"not UTF-8", self.run_on("café".encode("latin-1")).stderr)
