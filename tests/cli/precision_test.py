"""--precision"""

import numpy as np
from program import ProgramTest, model_of, random


class PrecisionTest(ProgramTest):
    def setUp(self):
        super().setUp()
        self.name = self.save(model_of("g (float[40, 64] x) => (float[40, 96] y) { y = MatMul(x, w) }", w=(64, 96)))

    def error(self, precision):
        x = random(40, 64)
        self.zant("run", self.name, *self.input_flags(x), "-o", "out", "--precision", precision)
        exact = x.astype(np.float64) @ random(64, 96)
        return np.linalg.norm(np.load(self.folder / "out/output_0.npy") - exact) / np.linalg.norm(exact)

    def test_the_plan_says_what_runs(self):
        for precision, known in [("float32", "float32"), ("emulated-bf16", "bf16"), ("bf16", None)]:
            used = self.plan(self.name, "--precision", precision)["precision"]
            self.assertEqual(used, known or used)
            low, high = (1e-3, 4e-3) if used == "bf16" else (0, 1e-6)
            self.assertTrue(low <= self.error(precision) < high)
            table = self.zant("plan", self.name, "--precision", precision)
            self.assertEqual("multiply in bf16: 1" in table, used == "bf16")
            self.assertEqual("Runs in float32" in table, precision == "bf16" and used == "float32")

    def test_generated_code_keeps_bf16_on_any_processor(self):
        self.zant("compile", self.name, "-o", "code", "--precision", "bf16")
        self.assertIn("Bf16ProductKernel", (self.folder / "code/net.hpp").read_text())

    def test_another_precision_is_declined(self):
        self.assertIn("--precision", self.zant("plan", self.name, "--precision", "fp8", status=2))
