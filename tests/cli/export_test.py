"""zant export, judged by ONNX's own checker and by NumPy."""

import numpy as np
import onnx
from program import ProgramTest, model_of, random

W = random(3, 3)
X = random(2, 3)


def dense(nodes, outputs="float[2, 3] y", **constants):
    return model_of(f"g (float[2, 3] x) => ({outputs}) {{ {nodes} }}", w=W, **constants)


def relu(x):
    return np.maximum(x, 0)


class ExportTest(ProgramTest):
    def export(self, model, expected, x=X, flags=(), **options):
        """Returns the graph's nodes: a name, or for a call the list of the names in its function."""
        self.zant("export", self.save(model, "source/model.onnx", **options), "-o", "fused.onnx", *flags)
        self.exported = onnx.load(str(self.folder / "fused.onnx"))
        onnx.checker.check_model(self.exported, full_check=True)
        for got, want in zip(self.run_model("fused.onnx", x), expected, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5)
        bodies = {function.name: [node.name for node in function.node] for function in self.exported.functions}
        return [bodies.get(node.op_type, node.name) for node in self.exported.graph.node]

    def test_each_chain_is_a_function_and_views_stay_outside(self):
        model = dense("f = Flatten(x) c = MatMul(f, w) s = Sigmoid(c) m = Mul(c, s) d = MatMul(m, w) y = Relu(d)")
        model.metadata_props.add(key="names", value="cat, dog")
        model = onnx.shape_inference.infer_shapes(model)
        nodes = self.export(model, [relu(X @ W / (1 + np.exp(-X @ W)) @ W)])
        self.assertEqual(nodes, ["f", ["c", "s", "m"], ["d", "y"]])
        self.assertEqual([f.name for f in self.exported.functions], ["MatMul_Sigmoid_Mul_0", "MatMul_Relu_1"])
        self.assertEqual([value.name for value in self.exported.graph.value_info], ["f", "m"])
        self.assertEqual(self.exported.metadata_props, model.metadata_props)
        kernels = [step["kernel"] for step in self.plan("fused.onnx")["steps"]]
        self.assertEqual(kernels, ["Fuse<MatMul, Sigmoid, Mul>", "Fuse<MatMul, Relu>"])

    def test_an_exported_file_exports_as_itself(self):
        self.export(dense("c = MatMul(x, w) y = Relu(c)"), [relu(X @ W)])
        first = self.exported
        self.export(first, [relu(X @ W)])
        self.assertEqual(self.exported, first)

    def test_without_fusion_there_are_no_functions(self):
        nodes = self.export(dense("c = MatMul(x, w) y = Relu(c)"), [relu(X @ W)], flags=["--no-fuse"])
        self.assertEqual(nodes, ["c", "y"])

    def test_a_node_in_no_step_joins_the_chain_around_it(self):
        nodes = self.export(dense("c = MatMul(x, w) i = Identity(c) d = Dropout(i) y = Relu(d)"), [relu(X @ W)])
        self.assertEqual(nodes, [["c", "i", "d", "y"]])

    def test_a_node_in_several_steps_is_in_each_function(self):
        x = random(1, 1, 4)
        padded = np.pad(x, ((0, 0), (0, 0), (1, 1)))
        for outputs, rest in (("", []), (", float[1, 1, 6] p", ["p"])):
            model = model_of(
                f"g (float[1, 1, 4] x) => (float[1, 1, 6] a, float[1, 1, 6] b{outputs}) "
                "{ p = Pad(x, pads) a = Conv(p, two) b = Conv(p, three) }",
                pads=[0, 0, 1, 0, 0, 1],
                two=[[[2.0]]],
                three=[[[3.0]]],
            )
            nodes = self.export(model, [2 * padded, 3 * padded, padded][: 2 + len(rest)], x)
            self.assertEqual(nodes, [*rest, ["p", "a"], ["p", "b"]])

    def test_each_reader_of_a_quantized_tensor_has_its_own_dequantization(self):
        x = np.arange(6, dtype=np.uint8).reshape(2, 3)
        model = model_of(
            "g (uint8[2, 3] x) => (float[2, 3] a, float[2, 3] b) "
            "{ d = DequantizeLinear(x, half) a = Tanh(d) b = Neg(d) }",
            half=0.5,
        )
        self.assertEqual(self.export(model, [np.tanh(x / 2), x / -2], x), [["d", "a"], ["d", "b"]])

    def test_a_node_that_spans_two_steps_goes_with_the_second(self):
        model = dense(
            "c = MatMul(x, w) t = Tanh(c) s = Sum(t, t, large) y = Relu(s)", "float[2, 2, 3] y", large=(2, 2, 3)
        )
        self.assertEqual(self.export(model, [relu(2 * np.tanh(X @ W) + random(2, 2, 3))]), [["c", "t"], ["s", "y"]])

    def test_an_inner_value_that_gives_a_shape_is_still_there(self):
        model = dense("c = MatMul(x, w) s = Shape(c) r = Relu(c) y = Reshape(r, s)")
        self.assertEqual(self.export(model, [relu(X @ W)]), ["c", "s", ["c", "r"], "y"])

    def test_what_only_a_branch_reads_is_kept(self):
        branch = "g () => (float[2, 3] {0}) {{ {0} = Softmax(r) }}"
        model = dense(
            f"c = MatMul(x, w) r = Relu(c) y = If<then_branch = {branch.format('t')}, "
            f"else_branch = {branch.format('e')}>(yes)",
            yes=True,
        )
        powers = np.exp(relu(X @ W))
        self.assertEqual(self.export(model, [powers / powers.sum(1, keepdims=True)]), [["c", "r"], "y"])

    def test_unsorted_nodes_without_names(self):
        model = dense("y = Tanh(d) d = MatMul(r, w) r = Relu(c) c = MatMul(x, w)")
        for node in model.graph.node:
            node.name = ""
        self.assertEqual(self.export(model, [np.tanh(relu(X @ W) @ W)]), [["", ""], ["", ""]])

    def test_symbolic_sizes_stay(self):
        model = model_of("g (float[N, 3] x) => (float[N, 3] y) { c = MatMul(x, w) y = Relu(c) }", w=W)
        self.assertEqual(self.export(model, [relu(X @ W)]), [["c", "y"]])

    def test_an_old_file_no_longer_lists_weights_as_inputs(self):
        model = model_of("g (float[3, 3] w, float[2, 3] x) => (float[2, 3] y) { c = MatMul(x, w) y = Relu(c) }", w=W)
        model.ir_version = 3
        self.export(model, [relu(X @ W)])
        self.assertEqual([port.name for port in self.exported.graph.input], ["x"])

    def test_weights_beside_the_model_move_in_with_their_type(self):
        half = W.astype(np.float16)
        model = dense("v = Cast<to = 1>(half) c = MatMul(x, v) y = Relu(c)", half=half)
        self.export(model, [relu(X @ half)], save_as_external_data=True, location="weights", size_threshold=0)
        self.assertEqual(self.exported.graph.initializer[1].raw_data, half.tobytes())

    def test_a_declined_export_leaves_the_old_file(self):
        (self.folder / "fused.onnx").write_text("old")
        self.assertIn("unsupported", self.zant("export", self.save(dense("y = Det(x)")), "-o", "fused.onnx", status=2))
        self.assertEqual((self.folder / "fused.onnx").read_text(), "old")
        self.assertIn("cannot write", self.zant("export", self.save(dense("y = Relu(x)")), "-o", "no/f", status=2))
