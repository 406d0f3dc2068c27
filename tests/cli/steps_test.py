"""zant check --steps."""

import numpy as np
import onnx
from program import ProgramTest, model_of, random


def shifted(shift, rest, outputs="float y"):
    """Fused, the shift there and back folds to nothing. Unfused, it rounds the product."""
    nodes = f"t = Transpose(x) n = Neg(t) c = MatMul(n, w) up = Add(c, shift) down = Sub(up, shift) {rest}"
    return model_of(f"g (float[3, 5] x) => ({outputs}) {{ {nodes} }}", w=(3, 4), shift=shift, gain=1e7)


class StepsTest(ProgramTest):
    def test_the_first_step_that_parts_is_named(self):
        name = self.save(shifted(1e8, "y = Softmax(down)"))
        self.assertRegex(self.zant("check", "--steps", name, status=1), r"^step 1 \(MatMul: c, up, down\) parts")

    def test_a_step_does_not_answer_for_the_rounding_before_it(self):
        name = self.save(shifted(100.0, "loud = Mul(down, gain) y = Sin(loud)", "float y, float down"))
        self.assertEqual(self.zant("check", "--steps", name), "3 steps agree with the unfused run\n")
        self.assertIn("step 1", self.zant("check", "--steps", name, "--rtol", "0", "--atol", "0", status=1))

    def test_given_inputs_are_used(self):
        name = self.save(shifted(1e8, "y = Softmax(down)"))
        self.zant("check", "--steps", name, *self.input_flags(np.zeros((3, 5), np.float32)))
        self.assertIn("must be 3x5", self.zant("check", "--steps", name, *self.input_flags(random(2)), status=2))

    def test_a_case_whose_outputs_hold_can_still_part(self):
        self.save(shifted(1e8, "y = Softmax(down)"), "case/model.onnx")
        x = random(3, 5)
        powers = np.exp(-x.T @ random(3, 4))
        data = self.folder / "case/test_data_set_0"
        data.mkdir()
        for name, array in (("input_0.pb", x), ("output_0.pb", powers / powers.sum(1, keepdims=True))):
            onnx.save_tensor(onnx.numpy_helper.from_array(array), str(data / name))
        self.zant("check", "case")
        self.assertIn("case: test_data_set_0, step 1 ", self.zant("check", "case", "--steps", status=1))
        self.assertIn("own inputs", self.zant("check", "case", "--steps", *self.input_flags(x), status=2))

    def test_results_in_other_layouts_and_with_borders_left_out(self):
        model = model_of(
            "g (float[1, 3, 7, 7] x) => (float y) { c = Conv(x, w) r = Relu(c) "
            "p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r) d = Conv(p, v) y = Concat<axis = 1>(p, d) }",
            w=(8, 3, 1, 1),
            v=(8, 8, 1, 1),
        )
        self.assertEqual(self.plan(self.save(model))["steps"][0]["shape"], [1, 8, 6, 6])
        self.assertIn("3 steps agree", self.zant("check", "--steps", "model.onnx"))

    def test_steps_after_a_size_from_the_data(self):
        model = model_of(
            "g (float[1, 4, 4] boxes, float[1, 1, 4] scores, float[4, 3] x) => (float y) { "
            "r = Relu(scores) k = NonMaxSuppression(boxes, r, most) f = Gather(x, k) "
            "c = MatMul(f, w) up = Add(c, shift) y = Sub(up, shift) }",
            most=[4],
            w=(3, 4),
            shift=1e8,
        )
        self.assertIn("after a size from the data, step", self.zant("check", "--steps", self.save(model), status=1))
