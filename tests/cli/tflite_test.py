"""TFLite files against LiteRT's results, and --target."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnx.numpy_helper
from program import ProgramTest

HERE = Path(__file__).parent
FASHION = str(HERE.parent.parent / "examples/microcontroller/fashion.tflite")


class TfliteTest(ProgramTest):
    def setUp(self):
        super().setUp()
        shutil.unpack_archive(HERE / "tflite/cases.tar.xz", self.folder)

    def check_case(self, case, *flags):
        data = case / "test_data_set_0"
        self.zant("run", case / "model.tflite", "-i", data / "input_0.pb", "-o", case / "out", *flags)
        options = case / "case.json"
        tolerance = json.loads(options.read_text())["atol"] if options.exists() else 1e-4
        for path in data.glob("output_*.pb"):
            wanted = onnx.numpy_helper.to_array(onnx.load_tensor(str(path)))
            got = np.load(case / "out" / f"{path.stem}.npy")
            self.assertEqual((got.dtype, got.shape), (wanted.dtype, wanted.shape))
            np.testing.assert_allclose(
                got.astype(float), wanted.astype(float), rtol=1e-4, atol=tolerance, err_msg=path.name
            )

    def test_every_case_gives_what_litert_does(self):
        cases = sorted((self.folder / "cases").iterdir())
        self.assertGreater(len(cases), 50)
        for case in cases:
            targets = ["cortex-m0plus", "cortex-m4", "cortex-m55"] if case.name.endswith("int8") else []
            for flags in [[], ["--no-fuse"], *(["--target", core] for core in targets)]:
                with self.subTest(case=case.name, flags=flags):
                    self.check_case(case, *flags)

    def test_a_fused_activation_joins_the_chain(self):
        plan = self.zant("plan", "cases/conv_float/model.tflite")
        self.assertRegex(plan, "Conv2D, (Clip|Relu6)")

    def test_the_content_tells_the_format(self):
        shutil.copy(FASHION, self.folder / "model.onnx")
        self.assertIn("Softmax", self.zant("plan", "model.onnx"))

    def test_a_variable_is_an_input_with_a_default_and_an_output(self):
        x = np.float32([[10, 20, 30]])
        y, state = self.run_model("running_sum.tflite", x)
        self.assertEqual(y.tolist(), [[22, 44, 66]])
        self.assertEqual(self.run_model("running_sum.tflite", x, state)[0].tolist(), [[42, 84, 126]])

    def test_what_is_missing_is_named(self):
        self.assertIn("WHILE: 1 node", self.zant("plan", "loop.tflite", status=2))
        self.assertIn("ONNX", self.zant("export", FASHION, "-o", "fused.onnx", status=2))

    def test_a_file_that_is_cut_off_gets_a_message(self):
        whole = Path(FASHION).read_bytes()
        for length in (8, 40, 1000, len(whole) // 2, len(whole) - 20):
            (self.folder / "cut.tflite").write_bytes(whole[:length])
            self.assertIn("damaged", self.zant("plan", "cut.tflite", status=2))

    def arena(self, *flags):
        report = self.zant("compile", FASHION, "-o", "code", "--target", "cortex-m4", *flags)
        size = re.search(r"RAM for the arena: (\d+) bytes", report)[1]
        self.assertIn(f"NET_ARENA_BYTES {size}\n", (self.folder / "code/net.h").read_text())
        return int(size)

    def test_ram_takes_a_plan_that_fits_or_says_the_least(self):
        fastest = self.arena()
        refusal = self.zant("compile", FASHION, "-o", "code", "--target", "cortex-m4", "--ram", "100", status=2)
        least = int(re.search(r"least\D*(\d+)", refusal)[1])
        self.assertLess(least, fastest)
        self.assertEqual(self.arena("--ram", str(least)), least)
        self.zant("compile", FASHION, "-o", "code", "--target", "cortex-m4", "--ram", str(least - 1), status=2)
        self.assertIn("cortex-m55", self.zant("compile", FASHION, "-o", "code", "--target", "z80", status=2))
