"""zant plan: the table, --explain and --dot."""

import re

import numpy as np
from program import ProgramTest, model_of

CONSTANTS = {
    "w": (4, 4, 1, 1),
    "channels": (4, 1, 1),
    "v": (4,),
    "large": (2, 4, 4, 4),
    "two": 2.0,
    "positive": [1.0, 2.0, 3.0, 4.0],
    "around": [0, 0, 1, 1, 0, 0, 1, 1],
    "crop": [0, 0, -1, 0, 0, 0, 0, 0],
    "bytes": np.ones((4, 4, 1, 1), np.int8),
    "three": np.uint8(3),
    "batch": [1, 0, 0, 0, 0, 0, 0, 0],
}
QDQ = "q = QuantizeLinear(x, two) d = DequantizeLinear(q, two) k = DequantizeLinear(bytes, two) "
ATTENTION = "q = MatMul(x, x) {} y = MatMul(s, x)"
NORM = "p = Mul(x, x) m = ReduceMean<axes = [3], keepdims = {}>({}) r = Sqrt(m) y = Div({}, r)"

# The nodes; the one that misses; and words of what it misses and of the reason.
NEAR_MISSES = [
    ("z = Conv(x, w) y = Relu(z)", "y", 'fused with node "z"', '"z" is an output'),
    ("c = Conv(x, w) y = Relu(c) z = Softmax(c)", "y", 'fused with node "c"', 'also read by node "z"'),
    ("c = Conv(x, w) y = Add(c, large)", "y", 'fused with node "c"', "from 1x4x4x4 to 2x4x4x4"),
    ("c = Conv(x, w) f = Flatten(c) y = Relu(f)", "y", 'fused with node "c"', '"f" (Flatten) stands between'),
    ("c = Concat<axis = 1>(x, x) y = Relu(c)", "y", 'fused with node "c"', "neither an anchor"),
    ("c = Conv(x, w) y = Cast<to = 7>(c)", "y", 'fused with node "c"', "float32"),
    ("t0 = Tanh(x) " + " ".join(f"t{i + 1} = Tanh(t{i})" for i in range(23)) + " y = Tanh(t23)", "y", "t23", "more"),
    ("r = Sqrt(x) y = Div(two, r)", "y", "Rsqrt", "is 2, not exactly 1"),
    ("s = Sigmoid(x) y = Mul(s, channels)", "y", "Silu", "its Mul takes another operand"),
    ("s = Sigmoid(x) m = Mul(s, x) y = Add(m, s)", "y", "Silu", "reads a value again"),
    ("p = Pad(x, around, two) y = Conv(p, w)", "p", 'padding of node "y"', "with 2, not with 0"),
    ("p = Pad(x, around) y = MaxPool<kernel_shape = [2, 2]>(p)", "p", "padding", "with 0, not with -inf"),
    ('p = Pad<mode = "edge">(x, around) y = Conv(p, w)', "p", "padding", "mode"),
    ("p = Pad(x, crop) y = Conv(p, w)", "p", "padding", "crops"),
    ("p = Pad(x, batch) y = Conv(p, w)", "p", "padding", "the batch or the channels"),
    ("c = Conv(x, w) y = Mul(c, v)", "y", 'weights of node "c"', "does not run along the output channels"),
    ("c = Conv(x, w) y = Div(two, c)", "y", "weights", "divides by"),
    ("c = Conv(x, w) y = Div(c, two) z = Floor(y)", "y", "weights", "later rounded or compared"),
    ("c = MatMul(x, x) y = Mul(c, v)", "y", "weights", "run time"),
    ("c = Conv(x, w) r = Relu(c) y = BatchNormalization(r, v, v, v, positive)", "y", "weights", '"r" (Relu) stands'),
    (ATTENTION.format("s = Softmax<axis = 2>(q)"), "s", "Attention", "last axis"),
    (ATTENTION.format("s = Softmax(q) z = Identity(s)"), "s", "Attention", '"s" is an output'),
    (ATTENTION.format("t = Relu(q) s = Softmax(t)"), "s", "Attention", "only a constant scale"),
    ("q = MatMul(x, x) s = Softmax(q) y = MatMul(s, large)", "s", "Attention", '"y" (MatMul) has constant weights'),
    (NORM.format(0, "p", "x"), "y", "normalization", "is 1x4x4, not 1x4x4x1"),
    (NORM.format(1, "x", "x"), "y", "normalization", "not a mean or sum of squares"),
    (NORM.format(1, "p", "p"), "y", "normalization", "another tensor"),
    (QDQ + "y = Conv(d, w)", "y", "on integers", "weights are not dequantized bytes"),
    (QDQ + "y = ConvTranspose(d, k)", "y", "on integers", "transposed"),
    (QDQ + "y = MatMul(d, d)", "y", "on integers", "not one matrix"),
    (QDQ + "p = Pad(q, around, three) e = DequantizeLinear(p, two) y = Conv(e, k)", "p", "padding", "zero point"),
    ("g = GlobalAveragePool(x) y = QuantizeLinear(g, two)", "y", 'fused with node "g"', "cannot write integers"),
]

FUSED = [
    "p = Pad(x, around) c = Conv(p, w) m = Mul(c, channels) s = Sigmoid(m) y = Mul(m, s)",
    "a = Conv(x, w) r = Relu(a) b = Conv(r, w) y = Add(b, r)",
    "f = Flatten(x) y = Relu(f)",
    QDQ + "y = Conv(d, k)",
    ATTENTION.format("h = Mul(q, two) s = Softmax(h)"),
    ATTENTION.format("t = Tanh(q) s = Softmax(t)"),
    NORM.format(1, "p", "x"),
]


def image_model(nodes):
    outputs = "float y, float z" if "z =" in nodes else "float y"
    return model_of(f"g (float[1, 4, 4, 4] x) => ({outputs}) {{ {nodes} }}", **CONSTANTS)


class PlanTest(ProgramTest):
    def test_the_table(self):
        name = self.save(image_model("c = Conv(x, w) s = Sigmoid(c) m = Mul(c, s) y = Add(m, x)"))
        heading, row = (re.split("  +", line.strip()) for line in self.zant("plan", name).splitlines()[:2])
        step = dict(zip(heading, row, strict=True))
        del step["algorithm"]
        self.assertEqual(
            list(step.values()),
            ["0", "Fuse<Conv2D, Sigmoid, Mul, Add>", "Silu, Add", "1x4x4x4", "row-major", "256", "c, s, m, y"],
        )

    def test_each_near_miss_has_its_reason(self):
        for nodes, node, missed, reason in NEAR_MISSES:
            with self.subTest(nodes):
                plan = self.plan(self.save(image_model(nodes)), "--explain")
                (found,) = (m for m in plan["near_misses"] if m["node"] == node and missed in m["missed"])
                self.assertIn(reason, found["reason"])
                self.assertIn(node, plan["steps"][found["step"]]["nodes"])
                self.assertIn(found["reason"], self.zant("plan", "model.onnx", "--explain"))

    def test_what_is_fused_is_no_near_miss(self):
        for nodes in FUSED:
            with self.subTest(nodes):
                self.assertEqual(self.plan(self.save(image_model(nodes)), "--explain")["near_misses"], [])

    def test_the_drawing_boxes_chains_and_leaves_out_weights(self):
        model = image_model("n = Neg(w) c = Conv(x, n) r = Relu(c) f = Flatten(r) y = Softmax(f)")
        dot = self.zant("plan", self.save(model), "--dot")
        names = dict(re.findall(r'(\w+) \[(?:shape=ellipse, )?label="(?:\w+\\n)?(\w+)"', dot))
        edges = [names[a] + names[b] for a, b in re.findall(r"(\w+) -> (\w+)", dot)]
        self.assertEqual(edges, ["xc", "cr", "rf", "fy", "yy"])
        (box,) = re.findall(r"subgraph cluster_0 {(.*?)}", dot, re.DOTALL)
        self.assertEqual(re.findall('label="(.*?)"', box), ["step 0: Conv2D, Relu", r"Conv\nc", r"Relu\nr"])
        self.assertIn('[label=" 1x64"]', dot)

    def test_names_stay_text(self):
        model = image_model("z = Conv(x, w) y = Relu(z)")
        hostile = '"]; escaped [label="&lt;\x1b[2J\n\\'
        for node in model.graph.node:
            node.name = hostile
        name = self.save(model)
        self.assertEqual(self.plan(name, "--explain")["near_misses"][0]["node"], hostile)
        self.assertNotIn("\x1b", self.zant("plan", name, "--explain"))
        dot = self.zant("plan", name, "--dot")
        self.assertIn("&amp;lt;", dot)
        self.assertNotRegex(re.sub(r'"(\\.|[^"\\\n])*"', "", dot), 'escaped|"')
