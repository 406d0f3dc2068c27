"""Quantize the Fashion-MNIST classifier to 8 bits with ONNX Runtime's tool."""

import argparse
import gzip
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

CALIBRATION_IMAGES = 1000


def main() -> None:
    here = Path(__file__).parent
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    data = Path("/usr/share/datasets/fashion-mnist")
    parser.add_argument("--data", type=Path, default=data, help="folder of idx files")
    parser.add_argument("--output", type=Path, default=here / "fashion_int8.onnx", help="file to write")
    args = parser.parse_args()
    if not args.data.is_dir():
        parser.error(f"{args.data} not found: install dataset-fashion-mnist")

    raw = gzip.decompress((args.data / "train-images-idx3-ubyte.gz").read_bytes())
    images = np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 1, 1, 28, 28)[:CALIBRATION_IMAGES]
    feeds = ({"image": image / np.float32(255)} for image in images)
    quantize_static(
        here / "fashion.onnx",
        args.output,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        quant_format=QuantFormat.QDQ,
        per_channel=True,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
    )


if __name__ == "__main__":
    main()
