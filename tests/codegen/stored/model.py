"""Tiny models, with a branch for each kernel that `zant compile` can write."""

import numpy as np
from onnx import TensorProto, checker, helper, numpy_helper, shape_inference

X_SHAPE = (1, 3, 8, 16)
FRAME_SHAPE = (1, 3, 6, 6)
PADDED = {"pads": [1, 1, 1, 1]}


class Net:
    def __init__(self):
        self.nodes, self.constants, self.outputs = [], [], []
        # Of the results that ONNX cannot infer.
        self.shapes = []
        self.random = np.random.default_rng(1)

    def name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __call__(self, op, *inputs, results=1, **attributes):
        """Adds a node, and returns its last result. An input that is no name is a constant."""
        names = [f"{op}_{len(self.nodes)}_{i}" for i in range(results)]
        self.nodes.append(helper.make_node(op, [self.name(value) for value in inputs], names, names[0], **attributes))
        return names[-1]

    def floats(self, *shape):
        return self.random.integers(-8, 9, shape) / 16

    def part(self, value, *sizes):
        """The corner of a tensor."""
        return self("Slice", value, [0] * len(sizes), sizes)

    def output(self, name, value, step=1):
        """Keeps every `step`-th element, as a float."""
        flat = self("Slice", self("Reshape", value, [-1]), [0], [1 << 30], [0], [step]) if step > 1 else value
        self.nodes.append(helper.make_node("Cast", [flat], [name], to=TensorProto.FLOAT))
        self.outputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))


def convolutions(net):
    planar = net("Conv", "x", net.floats(8, 3, 3, 3), net.floats(8), **PADDED)
    planar = net("Mul", planar, net("Sigmoid", planar))
    winograd = net("Conv", planar, net.floats(8, 8, 3, 3), net.floats(8), **PADDED)
    winograd = net("Relu", net("Add", winograd, planar))
    wide = net("HardSwish", net("Conv", winograd, net.floats(18, 8, 1, 1), net.floats(18), strides=[2, 2]))
    depthwise = net("Clip", net("Conv", wide, net.floats(18, 1, 3, 3), group=18, **PADDED), -1.0, 6.0)
    pooled = net("MaxPool", depthwise, kernel_shape=[2, 2], strides=[2, 2])
    net.output("convolutions", net("AveragePool", pooled, kernel_shape=[2, 2]))
    transposed = net("ConvTranspose", net.part("x", 1, 2, 2, 2), net.floats(2, 1, 2, 2), strides=[2, 2])
    net.output("transposed", transposed)

    rowwise = net("Conv", "x", net.floats(3, 1, 3, 3), net.floats(3), group=3, **PADDED)
    net.output("along_rows", net("AveragePool", net("MaxPool", rowwise, kernel_shape=[3, 3]), kernel_shape=[3, 3]), 7)

    # About the smallest weights for which F(2,3) is chosen.
    strip = net("Conv", net("Reshape", "x", [1, 3, 2, 64]), net.floats(18, 3, 1, 1))
    net.output("small_tiles", net("Conv", strip, net.floats(9, 18, 3, 3), **PADDED), 37)
    net.output("packed_in_the_run", net("Conv", net.part("x", 1, 3, 3, 3), net.part("x", 1, 3, 2, 2)))

    pixels = net("Mul", net("Sub", net("Cast", "frame", to=TensorProto.FLOAT), 128.0), 1 / 64)
    net.output("frame_conv", net("Conv", pixels, net.floats(2, 3, 2, 2), strides=[2, 2]))


def sequences(net, rows):
    hidden = net("Tanh", net("Gemm", rows, net.floats(18, 4), net.floats(18), transB=1))
    net.output("products", net("Softmax", net("MatMul", net("Reshape", hidden, [3, 2, 9]), net.floats(9, 2))))
    normalized = net("LayerNormalization", rows, net.floats(4), net.floats(4))
    scores = net("Mul", net("MatMul", normalized, net("Transpose", rows)), 0.5)
    net.output("attention", net("MatMul", net("Softmax", scores), rows))
    steps = net("Reshape", rows, [3, 1, 4])
    for cell, gates in (("LSTM", 4), ("GRU", 3)):
        weights = net.floats(1, 2 * gates, 4), net.floats(1, 2 * gates, 2), net.floats(1, 4 * gates)
        net.output(cell, net(cell, steps, *weights, hidden_size=2))


def decoding(net):
    """Three heads of queries, turned by their positions, share one head of keys under two masks."""
    heads = net.part("x", 1, 3, 2, 4)
    swapped = net("Concat", net("Neg", net("Slice", heads, [2], [4], [3])), net.part(heads, 1, 3, 2, 2), axis=3)
    queries = net("Add", net("Mul", heads, net.floats(2, 4)), net("Mul", swapped, net.floats(2, 4)))
    cache = net("Expand", net.part("x", 1, 1, 5, 4), [1, 3, 5, 4])
    scores = net("MatMul", queries, net("Transpose", cache, perm=[0, 1, 3, 2]))
    masked = net("Add", net("Where", np.tri(2, 5, 3, bool), scores, -np.inf), net.floats(5))
    net.output("decoding", net("MatMul", net("Softmax", masked), cache))


def indexing(net, rows):
    image = net("Reshape", rows, [1, 1, 3, 4])
    net.output("reduced", net("ReduceL2", rows, axes=[1]))
    net.output("segments", net("ReduceMean", net("Reshape", "x", [4, 3, 32]), axes=[0, 2]))
    net.output("resized", net("Resize", image, "", [1.0, 1.0, 1.0, 1.5], mode="linear"))
    net.output("padded", net("Pad", rows, [0, 1, 0, 1], mode="reflect"))
    net.output("positions", net("MaxPool", image, kernel_shape=[2, 2], results=2))
    best = net("TopK", rows, [2], results=2)
    net.output("scattered", net("ScatterElements", rows, best, net.floats(3, 2), axis=1, reduction="add"))
    net.output("gathered", net("Gather", net.floats(4), net("ArgMax", rows, axis=1)))
    net.output("integers", net("ReduceSum", net("Mul", best, 3), [1]))
    net.output("integer_product", net("MatMul", best, net("Transpose", best)))
    doubled = net("Cast", rows, to=TensorProto.DOUBLE)
    net.output("doubles", net("Floor", net("Mul", doubled, doubled)))
    net.output("chosen", net("Where", net("Greater", rows, 0.0), net("Sqrt", net("Abs", rows)), net("Elu", rows)))


def sampling(net, rows):
    image = net("Reshape", rows, [1, 1, 3, 4])
    net.output("running_sums", net("Atan", net("CumSum", rows, 1, reverse=1)))
    net.output("spectra", net("STFT", net("Reshape", rows, [1, 12, 1]), 4, net.floats(8), onesided=1))
    net.output("sampled", net("GridSample", image, net.floats(1, 2, 2, 2), padding_mode="border"))
    net.output("regions", net("RoiAlign", image, [[0.5, 0.5, 3.0, 2.5]], [0], output_width=2))
    net("DynamicQuantizeLinear", rows, results=3)
    net.output("dynamic_range", net.nodes[-1].output[0])
    net.output("bits", net("Xor", net("IsNaN", rows), net("Greater", rows, 0.0)))


def quantized(net):
    """The scales are powers of two, so that every engine rounds alike."""

    def rounded(value, scale, zero_point):
        return net("DequantizeLinear", net("QuantizeLinear", value, scale, zero_point), scale, zero_point)

    def weights(*shape, axis=0):
        scales = 2.0 ** -net.random.integers(7, 10, shape[axis])
        return net("DequantizeLinear", net.random.integers(-127, 128, shape, np.int8), scales, axis=axis)

    zero = np.uint8(120)
    conv = net("Conv", net("DequantizeLinear", "frame", 1 / 64, zero), weights(18, 3, 2, 2))
    conv = rounded(net("Relu", conv), 1 / 32, np.uint8(0))
    depthwise = rounded(net("Conv", conv, weights(18, 1, 3, 3), group=18, **PADDED), 1 / 16, zero)
    added = rounded(net("Add", depthwise, conv), 1 / 16, np.int8(-3))
    pooled = rounded(net("MaxPool", added, kernel_shape=[5, 5]), 1 / 16, np.int8(-3))
    looked_up = rounded(net("LeakyRelu", net("Sub", pooled, 2.0), alpha=0.25), 1 / 32, zero)
    net.output("quantized", net("MatMul", net("Flatten", looked_up), weights(18, 5, axis=1)))


def narrow_weights(net, rows):
    # Only a large matrix stays float16. Four of its rows are all that the generated code keeps.
    halves = net("Gather", net.floats(4096, 4).astype(np.float16), [0, 1, 2, 3])
    product = net("MatMul", net("Cast", rows, to=TensorProto.FLOAT16), halves)
    net.output("float16", net("Greater", product, np.float16(0.1)))
    codes = net.random.integers(0, 256, (18, 2, 8), np.uint8)
    sizes = {"K": 24, "N": 18, "block_size": 16, "domain": "com.microsoft"}
    inputs = net("Reshape", net.part("x", 1, 3, 1, 16), [2, 24])
    for name, level in (("int4", 0), ("int4_on_bytes", 4)):
        product = net("MatMulNBits", inputs, codes, net.floats(18, 2), accuracy_level=level, **sizes)
        net.shapes.append(helper.make_tensor_value_info(product, TensorProto.FLOAT, [2, 18]))
        net.output(name, product, 3)


def large(net):
    """Tensors that fill the kernels' blocks, so that the scratch is at its most."""
    image = net("Tile", "x", [1, 1, 12, 8])
    conv = net("Tanh", net("Conv", image, net.floats(2, 3, 2, 2), **PADDED))
    net.output("large_conv", net("MaxPool", conv, kernel_shape=[3, 3], **PADDED), 4001)
    rows = net("Reshape", "x", [128, 3])
    scores = net("Softmax", net("MatMul", rows, net("Transpose", rows)))
    net.output("large_attention", net("MatMul", scores, rows), 61)
    wide = net("MatMul", rows, net("Reshape", image, [3, -1]))
    net.output("large_product", net("Tanh", wide), 200003)
    pixels = net("DequantizeLinear", net("Tile", "frame", [1, 1, 16, 16]), 1 / 64, np.uint8(120))
    weights = net("DequantizeLinear", net.random.integers(-127, 128, (2, 3, 3, 3), np.int8), 1 / 512)
    net.output("large_quantized", net("Tanh", net("Conv", pixels, weights, **PADDED)), 3001)


def finished(net, x_shape=X_SHAPE, has_frame=True):
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, x_shape)]
    if has_frame:
        inputs.append(helper.make_tensor_value_info("frame", TensorProto.UINT8, FRAME_SHAPE))
    graph = helper.make_graph(net.nodes, "stored", inputs, net.outputs, net.constants, value_info=net.shapes)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    model = shape_inference.infer_shapes(model, strict_mode=True)
    checker.check_model(model)
    return model


def every_kernel():
    net = Net()
    rows = net("Reshape", net.part("x", 1, 3, 1, 4), [3, 4])
    convolutions(net)
    sequences(net, rows)
    decoding(net)
    indexing(net, rows)
    sampling(net, rows)
    quantized(net)
    narrow_weights(net, rows)
    large(net)
    return finished(net)


def with_open_rows():
    """Its sizes, and a constant that follows from them, change with each call."""
    net = Net()
    hidden = net("Tanh", net("MatMul", "x", net.floats(16, 5)))
    positions = net("Slice", net.floats(9, 5), [0], net("Shape", "x", start=2, end=3))
    net.output("rows", net("Softmax", net("Add", hidden, positions), axis=2), 7)
    return finished(net, (1, 3, "rows", 16))


def exact_in_bf16():
    """Each factor has at most eight bits."""
    net = Net()
    net.output("product", net("Relu", net("MatMul", net("Reshape", "x", [6, 64]), net.floats(64, 40))), 7)
    image = net("Reshape", "x", [1, 32, 3, 4])
    net.output("conv", net("Conv", image, net.floats(34, 32, 2, 2), net.floats(34), **PADDED), 23)
    return finished(net)


def firmware():
    """No scale is a power of two, since engines differ on results that lie halfway between two integers."""
    net = Net()
    zero = np.int8(-3)

    def rounded(value, scale):
        return net("DequantizeLinear", net("QuantizeLinear", value, scale, zero), scale, zero)

    def weights(*shape):
        scales = net.random.uniform(0.5, 1, shape[0]) / 80 / np.sqrt(np.prod(shape[1:]))
        return net("DequantizeLinear", net.random.integers(-127, 128, shape, np.int8), scales, axis=0)

    pixels = net("DequantizeLinear", net("Tile", "frame", [1, 1, 4, 3]), 0.0171, np.uint8(120))
    conv = rounded(net("Relu", net("Conv", pixels, weights(19, 3, 3, 3), **PADDED)), 0.0213)
    depthwise = rounded(net("Conv", conv, weights(19, 1, 3, 3), group=19, **PADDED), 0.0127)
    pooled = rounded(net("MaxPool", depthwise, kernel_shape=[4, 3], strides=[4, 3]), 0.0127)
    mixed = rounded(net("Tanh", rounded(net("Conv", pooled, weights(19, 19, 1, 1)), 0.0119)), 0.0083)
    gated = rounded(net("Mul", rounded(net("Add", pooled, mixed), 0.0191), mixed), 0.0107)
    mean = rounded(net("AveragePool", gated, kernel_shape=[3, 3], strides=[3, 3]), 0.0071)
    logits = rounded(net("Gemm", net("Flatten", mean), weights(11, 76), transB=1), 0.0093)
    net.output("logits", logits)
    net.output("probabilities", rounded(net("Softmax", logits), 0.0037))
    return finished(net)


def causal():
    net = Net()
    signal = net("Abs", net("Transpose", "x", perm=[0, 2, 1]))
    padded = net("Pad", signal, [0, 0, 4, 0, 0, 0], 0.25)
    wide = net("Tanh", net("Conv", padded, net.floats(18, 3, 3), net.floats(18), dilations=[2]))
    wide = net("Add", wide, net("Conv", wide, net.floats(18, 1, 2), group=18, pads=[1, 0]))
    steps = net("Transpose", net("MaxPool", wide, kernel_shape=[2], strides=[2]), perm=[2, 0, 1])
    depth = 18
    for cell, gates, units, options in (
        ("LSTM", 4, 50, {}),
        ("GRU", 3, 5, {"linear_before_reset": 1}),
        ("GRU", 3, 4, {}),
        ("RNN", 1, 3, {}),
    ):
        weights = (
            net.floats(1, gates * units, depth),
            net.floats(1, gates * units, units) / 4,
            net.floats(1, 2 * gates * units),
        )
        initial = ["", net.floats(1, 1, units)] if units == 5 else []
        steps = net("Squeeze", net(cell, steps, *weights, *initial, hidden_size=units, **options), [1])
        depth = units
    frames = net("Transpose", net("Softmax", steps), perm=[1, 2, 0])
    net.output("y", net("ConvTranspose", frames, net.floats(3, 1, 2), strides=[2]))
    return finished(net, (1, "time", 3), has_frame=False)
