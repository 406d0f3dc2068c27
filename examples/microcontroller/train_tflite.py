"""Train a small Fashion-MNIST classifier with Keras, and write it as an int8 TFLite file."""

import argparse
import gzip
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import NDArray

CALIBRATION_IMAGES = 500


def read(folder: Path, part: str) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
    pixels = np.frombuffer(gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16)
    labels = np.frombuffer(gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8)
    return (pixels.reshape(-1, 28, 28, 1) / 255).astype(np.float32), labels


def network(batch: int | None) -> keras.Model:
    image = keras.Input((28, 28, 1), batch_size=batch, name="image")
    x = layers.Conv2D(16, 3, padding="same", activation="relu")(image)
    x = layers.MaxPooling2D()(x)
    x = layers.Conv2D(32, 3, padding="same", activation="relu")(x)
    block = layers.DepthwiseConv2D(3, padding="same", activation="relu")(x)
    x = layers.ReLU()(x + layers.Conv2D(32, 1)(block))
    x = layers.Flatten()(layers.AveragePooling2D(2)(x))
    return keras.Model(image, layers.Dense(10, activation="softmax")(x))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    data = Path("/usr/share/datasets/fashion-mnist")
    parser.add_argument("--data", type=Path, default=data, help="folder of idx files")
    parser.add_argument("--epochs", type=int, default=3, help="passes over the training set")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "fashion.tflite", help="file to write")
    args = parser.parse_args()
    if not args.data.is_dir():
        parser.error(f"{args.data} not found: install dataset-fashion-mnist")

    keras.utils.set_random_seed(0)
    images, labels = read(args.data, "train")
    trained = network(None)
    trained.compile(keras.optimizers.Adam(3e-3), "sparse_categorical_crossentropy", metrics=["accuracy"])
    trained.fit(images, labels, 128, args.epochs, verbose=2, validation_data=read(args.data, "t10k"))

    single = network(1)
    single.set_weights(trained.get_weights())
    converter = tf.lite.TFLiteConverter.from_keras_model(single)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None]] for image in images[:CALIBRATION_IMAGES])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    partial = args.output.with_suffix(".part")
    partial.write_bytes(converter.convert())
    partial.replace(args.output)


if __name__ == "__main__":
    main()
