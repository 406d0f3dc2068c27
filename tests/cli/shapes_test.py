"""--shape, by the name of an input or of a size."""

import numpy as np
from program import ProgramTest, model_of


class ShapesTest(ProgramTest):
    def sum_of(self, a, b, second="b"):
        return self.save(model_of(f"g (float[{a}] a, float[{b}] {second}) => (float y) {{ y = Add(a, {second}) }}"))

    def planned_shape(self, name, *options):
        return self.plan(name, *(f"--shape={option}" for option in options))["steps"][-1]["shape"]

    def test_a_named_size_holds_in_every_input(self):
        name = self.sum_of("batch, length, 1", "length, 3")
        self.assertEqual(self.planned_shape(name, "length=32"), [1, 32, 3])
        self.assertEqual(self.planned_shape(name, "length=32", "batch=2"), [2, 32, 3])
        self.assertEqual(self.planned_shape(name, "length=32", "a=5x32x1"), [5, 32, 3])

    def test_every_command_takes_a_named_size(self):
        name = self.sum_of("2, length", "2, length")
        inputs = self.input_flags(*np.ones((2, 2, 32), np.float32))
        for command in (
            ["bench", "--seconds=0"],
            ["check", "--steps"],
            ["check", "--steps", *inputs],
            ["export", "-o", "fused.onnx"],
            ["compile", "-o", "code"],
            ["run", *inputs, "-o", "out"],
        ):
            self.zant(command[0], name, *command[1:], "--shape", "length=32")
        self.assertRegex((self.folder / "code/net.h").read_text(), r"NET_INPUT_1_SHAPE \{2, 32\}")
        declined = self.zant("run", name, *inputs, "-o", "out", "--shape", "length=16", status=2)
        self.assertRegex(declined, 'gives 16 for the size "length", .* its file is 2x32')

    def test_bench_takes_a_range(self):
        name = self.sum_of("2, length", "2, length")
        self.zant("bench", name, "--seconds=0", "--shape=length=0..40")
        self.assertIn("2x40", self.zant("bench", name, "--seconds=0", "--profile", "--shape=length=5..40"))
        self.assertIn("is no range", self.zant("bench", name, "--shape=length=9..5", status=2))
        # Only the largest length fits, so a smaller one must have been drawn.
        self.assertIn("broadcast", self.zant("bench", self.sum_of("length", "40"), "--shape=length=2..40", status=2))

    def test_an_input_comes_before_a_size_of_the_same_name(self):
        name = self.sum_of("1, length", "count", second="length")
        self.assertEqual(self.planned_shape(name, "length=5", "a=1x1"), [1, 5])
        name = self.sum_of("1, length", "1", second="length")
        self.assertEqual(self.planned_shape(name, "length=5"), [1, 5])

    def test_the_hint_lists_what_this_model_lacks(self):
        for a, b, hint in [
            ("batch, length", "batch, length", "--shape length=N"),
            ("batch, 3, height, width", "1, depth", "--shape height=N --shape width=N --shape depth=N"),
            ("batch, 3, ?", "1", "--shape a=1x3xN"),
        ]:
            self.assertRegex(self.zant("plan", self.sum_of(a, b), status=2), f"with {hint}\n$")

    def test_mistakes_are_named(self):
        name = self.sum_of("batch, length", "1")
        for options, cause in [
            (["size=3"], 'inputs are "a", "b", and its named sizes are "batch", "length"'),
            (["length"], "must begin with the name"),
            (["length=2x3"], "must give one number"),
            (["length=-1"], "is no shape"),
            (["length=3", "a=1x4"], "another --shape gives 1x4"),
        ]:
            self.assertIn(cause, self.zant("plan", name, *(f"--shape={option}" for option in options), status=2))
