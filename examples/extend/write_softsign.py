"""Writes softsign.onnx beside this script. Needs the onnx package."""

from pathlib import Path

import onnx.parser

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
softsign (float[1, 2] x) => (float[1, 2] y) <float[2, 2] w = {5, 1, 1, 1.5}, float one = {1}> {
    product = MatMul(x, w)
    size = Abs(product)
    divisor = Add(size, one)
    soft = Div(product, divisor)
    y = Softsign(soft)
}
"""

onnx.save(onnx.parser.parse_model(MODEL), str(Path(__file__).with_name("softsign.onnx")))
