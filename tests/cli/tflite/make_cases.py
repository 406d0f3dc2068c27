"""Write cases.tar.xz: small models from TensorFlow's converter, with what LiteRT's reference kernels make of them.

It needs tensorflow, ai-edge-litert and onnx. The tests need only the archive.
"""

import json
import shutil
import tempfile
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tensorflow import nn

generator = np.random.default_rng(0)
IMAGE = (1, 7, 6, 6)
EVERY_MODE = ("float", "int8", "int16", "uint8", "hybrid", "float16")
INTEGER_MODES = {
    "int8": (tf.int8, tf.lite.OpsSet.TFLITE_BUILTINS_INT8, 2),
    "uint8": (tf.uint8, tf.lite.OpsSet.TFLITE_BUILTINS_INT8, 2),
    "int16": (tf.int16, tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8, 40),
}


def random(*shape):
    return generator.normal(size=shape).astype(np.float32)


def converted(function, shapes, mode, owner=None):
    traced = tf.function(function, autograph=False).get_concrete_function(*map(tf.TensorSpec, shapes))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], owner)
    if mode != "float":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if mode in INTEGER_MODES:
        element, operators, _ = INTEGER_MODES[mode]
        converter.representative_dataset = lambda: ([random(*shape) for shape in shapes] for _ in range(8))
        converter.target_spec.supported_ops = [operators]
        converter.inference_input_type = converter.inference_output_type = element
    return converter.convert()


def write_case(folder, model, mode):
    resolver = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES if mode == "hybrid" else OpResolverType.BUILTIN_REF
    interpreter = Interpreter(model_content=model, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    (folder / "model.tflite").write_bytes(model)
    for position, port in enumerate(interpreter.get_input_details()):
        # Few distinct values keep the archive small.
        x = np.round(random(*port["shape"]) * 16) / 16 + 1 / 32
        scale, zero_point = port["quantization"]
        if scale:
            x = np.clip(np.round(x / scale) + zero_point, np.iinfo(port["dtype"]).min, np.iinfo(port["dtype"]).max)
        x = x.astype(port["dtype"])
        interpreter.set_tensor(port["index"], x)
        onnx.save_tensor(onnx.numpy_helper.from_array(x), data / f"input_{position}.pb")
    interpreter.invoke()
    for position, port in enumerate(interpreter.get_output_details()):
        y = interpreter.get_tensor(port["index"])
        onnx.save_tensor(onnx.numpy_helper.from_array(y), data / f"output_{position}.pb")
    # TFLite rounds integers twice, and quantizes a hybrid layer's input.
    if mode in INTEGER_MODES or mode == "hybrid":
        tolerance = INTEGER_MODES[mode][2] if mode in INTEGER_MODES else 0.03 * float(np.abs(y).max())
        (folder / "case.json").write_text(json.dumps({"atol": tolerance}))


MIXING = random(3, 3, 6, 6) / 5


def conv(x):
    """Puts its result into the order of axes that zant's convolutions have."""
    return nn.conv2d(x, MIXING, 1, "SAME")


def layer_cases():
    yield "conv", lambda x: nn.relu6(nn.conv2d(x, random(3, 2, 6, 32), [2, 1], "SAME") + random(32)), EVERY_MODE
    yield "depthwise", lambda x: nn.relu(nn.depthwise_conv2d(x, random(3, 3, 6, 2), [1, 2, 2, 1], "SAME")), EVERY_MODE
    yield "dense", lambda x: nn.softmax(tf.reshape(conv(x), [1, -1]) @ (random(252, 5) / 60) + random(5)), EVERY_MODE
    yield "residual", lambda x: nn.relu(conv(x) + x) * random(6) - conv(x), EVERY_MODE[:3]


def image_cases():
    filters = random(3, 4, 2, 6)
    old = tf.compat.v1.image
    borders = [[0, 0], [1, 2], [0, 3], [0, 1]]
    yield "dilated", lambda x: nn.conv2d(x, random(3, 2, 6, 4), 1, "VALID", dilations=[2, 3])
    yield "grouped", lambda x: nn.conv2d(x, random(3, 3, 3, 4), 1, "SAME")
    yield "transposed_same", lambda x: nn.conv2d_transpose(x, filters, [1, 14, 18, 2], [2, 3], "SAME") + random(2)
    yield "transposed_odd", lambda x: nn.conv2d_transpose(x, filters, [1, 13, 11, 2], 2, "SAME")
    yield "transposed_valid", lambda x: nn.conv2d_transpose(x, filters, [1, 16, 14, 2], 2, "VALID")
    yield "rows", lambda x: nn.relu(x @ random(6, 5) + random(5))
    yield "product", lambda x: tf.matmul(x[0], x[0, :, :4], transpose_b=True)
    yield "pools", lambda x: [nn.avg_pool(x, [3, 2], 2, "SAME"), nn.max_pool(conv(x), 3, [1, 2], "SAME")]
    yield "excite", lambda x: conv(x) * tf.sigmoid(tf.reduce_mean(conv(x), [1, 2], keepdims=True))
    yield (
        "reductions",
        lambda x: [
            tf.reduce_mean(conv(x), [1, 2]),
            tf.reduce_sum(conv(x), 1),
            tf.reduce_max(conv(x), -1, True),
            tf.reduce_min(x, [0, 2]),
        ],
    )
    yield "joined", lambda x: tf.concat([conv(x), x], -1)[:, 1:, ::-2, 2]
    yield "padded", lambda x: tf.pad(conv(x), borders, constant_values=0.5)
    yield "mirrored", lambda x: [tf.pad(x, borders, mode) for mode in ("REFLECT", "SYMMETRIC")]
    yield (
        "resized",
        lambda x: [
            resize(x[..., :2], [10, 5], corners, half_pixel_centers=centers)
            for resize in (old.resize_bilinear, old.resize_nearest_neighbor)
            for corners, centers in ((False, False), (True, False), (False, True))
        ],
    )
    yield (
        "activations",
        lambda x: [
            f(x[0, 0])
            for f in (
                tf.tanh,
                nn.leaky_relu,
                nn.elu,
                nn.gelu,
                tf.abs,
                nn.log_softmax,
                lambda v: nn.l2_normalize(v, -1),
                lambda v: v * nn.relu6(v + 3) * (1 / 6),
            )
        ],
    )
    yield (
        "slices",
        lambda x: [
            x[..., None, -1],
            x[0, None, 2:-1, ..., ::2],
            tf.slice(x, [0, 1, 2, 3], [1, -1, 3, 2]),
            *tf.split(conv(x), [1, -1, 2], 3),
            *tf.unstack(x[0, :2]),
        ],
    )
    yield (
        "moves",
        lambda x: [
            tf.stack([x, x], 2),
            tf.transpose(x, [3, 1, 0, 2]),
            tf.reverse(x, [1]),
            tf.gather(x, [2, 0], axis=2),
            tf.tile(x, [1, 2, 1, 1]),
        ],
    )
    yield (
        "blocks",
        lambda x: [
            nn.space_to_depth(x[:, 1:], 2),
            nn.depth_to_space(x[..., :4], 2),
            tf.space_to_batch(x, [2, 3], [[1, 0], [0, 3]]),
            tf.batch_to_space(x[0, 1:], [2], [[1, 2]]),
        ],
    )


def float_cases():
    def arithmetic(image):
        x, y = image[0, 0], image[0, 1]
        whole = tf.cast(x * 9, tf.int32)
        return [
            x / y,
            x // y,
            x % y,
            tf.maximum(x, y),
            tf.math.squared_difference(x, y),
            tf.where(x > y, x, y),
            tf.math.rsqrt(tf.abs(x)),
            tf.exp(x),
            tf.round(x * 3),
            tf.sin(x),
            tf.add_n([x, y, x * y]),
            whole // 3,
            whole % -4,
            tf.not_equal(x > 0, y > 0),
        ]

    yield "arithmetic", arithmetic
    yield (
        "indices",
        lambda x: [
            tf.argmax(conv(x), -1),
            tf.argmin(conv(x), 1, tf.int32),
            *tf.math.top_k(conv(x), 3),
            tf.cumsum(x, 2, exclusive=True, reverse=True),
            tf.gather_nd(x, [[0, 1], [0, 3]]),
        ],
    )


def running_sum():
    """Its variable makes it a model with a state."""
    module = tf.Module()
    module.total = tf.Variable([[1.0, 2.0, 3.0]])
    return converted(lambda x: module.total.assign(module.total + x) * 2, [(1, 3)], "float", module)


def record(kind, **members):
    result = kind()
    vars(result).update(members)
    return result


def fused_lstm(steps=5, depth=3, units=7):
    """Written by hand, since Keras 3 turns an LSTM into a loop."""
    shapes = [
        (1, steps, depth),
        *[(units, depth)] * 4,
        *[(units, units)] * 4,
        *[(units,)] * 4,
        (1, units),
        (1, units),
        (1, steps, units),
    ]
    weights = range(1, 13)
    buffers = [
        schema.BufferT(),
        *(record(schema.BufferT, data=random(*shapes[i]).ravel().view(np.uint8)) for i in weights),
    ]
    tensors = [
        record(
            schema.TensorT, shape=list(shape), name=f"t{i}", buffer=i if i in weights else 0, isVariable=i in (13, 14)
        )
        for i, shape in enumerate(shapes)
    ]
    operator = record(
        schema.OperatorT,
        inputs=[*range(9), -1, -1, -1, *range(9, 13), -1, -1, 13, 14, -1, -1, -1, -1],
        outputs=[15],
        builtinOptionsType=schema.BuiltinOptions.UnidirectionalSequenceLSTMOptions,
        builtinOptions=record(
            schema.UnidirectionalSequenceLSTMOptionsT,
            fusedActivationFunction=schema.ActivationFunctionType.TANH,
            cellClip=0.8,
        ),
    )
    code = schema.BuiltinOperator.UNIDIRECTIONAL_SEQUENCE_LSTM
    model = record(
        schema.ModelT,
        version=3,
        operatorCodes=[record(schema.OperatorCodeT, builtinCode=code, deprecatedBuiltinCode=code)],
        subgraphs=[record(schema.SubGraphT, tensors=tensors, inputs=[0], outputs=[15], operators=[operator])],
        buffers=buffers,
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def main():
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        cases = [
            *layer_cases(),
            *((*case, EVERY_MODE[:2]) for case in image_cases()),
            *((*case, ["float"]) for case in float_cases()),
        ]
        for name, function, modes in cases:
            for mode in modes:
                write_case(folder / "cases" / f"{name}_{mode}", converted(function, [IMAGE], mode), mode)
        write_case(folder / "cases" / "lstm_float", fused_lstm(), "float")
        (folder / "running_sum.tflite").write_bytes(running_sum())
        loop = converted(lambda x: tf.while_loop(lambda v: v[0] < 9, lambda v: [v * 2], [x]), [(1,)], "float")
        (folder / "loop.tflite").write_bytes(loop)
        shutil.make_archive(str(Path(__file__).with_name("cases")), "xztar", folder, owner="root", group="root")


if __name__ == "__main__":
    main()
