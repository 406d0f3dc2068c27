"""Train a small Conv + SiLU classifier on Fashion-MNIST and export it as ONNX."""

import argparse
import gzip
from collections import OrderedDict
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

BATCH_SIZE = 128


def read_idx(path: Path) -> Tensor:
    """Read a gzipped idx file of unsigned bytes as a flat tensor."""
    raw = bytearray(gzip.decompress(path.read_bytes()))
    rank = raw[3]
    return torch.frombuffer(raw, dtype=torch.uint8, offset=4 + 4 * rank)


def load(directory: Path, split: str) -> tuple[Tensor, Tensor]:
    """Return the images (Nx1x28x28, pixel/255) and the labels of one split."""
    images = read_idx(directory / f"{split}-images-idx3-ubyte.gz")
    labels = read_idx(directory / f"{split}-labels-idx1-ubyte.gz")
    return images.reshape(-1, 1, 28, 28) / 255, labels.long()


def build() -> nn.Module:
    """Build the network. Its layer names become the ONNX node names."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for i, (inputs, outputs) in enumerate([(1, 16), (16, 32), (32, 32), (32, 32)], 1):
        layers[f"conv{i}"] = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        layers[f"norm{i}"] = nn.BatchNorm2d(outputs)
        layers[f"silu{i}"] = nn.SiLU()
        if i <= 2:
            layers[f"pool{i}"] = nn.MaxPool2d(2)
    layers["flatten"] = nn.Flatten()
    layers["dropout"] = nn.Dropout(0.25)
    layers["classifier"] = nn.Linear(32 * 7 * 7, 10)
    return nn.Sequential(layers)


def train(model: nn.Module, images: Tensor, labels: Tensor, epochs: int) -> None:
    """Train for a fixed number of epochs, leaving the model in evaluation mode."""
    steps = len(images) // BATCH_SIZE
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, epochs * steps)
    # Channels-last suits the CPU kernels; PyTorch's type hints lack this overload.
    model.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
    model.train()
    for epoch in range(1, epochs + 1):
        total = 0.0
        for batch in torch.randperm(len(images)).split(BATCH_SIZE)[:steps]:
            loss = nn.functional.cross_entropy(model(images[batch]), labels[batch])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / steps:.4f}", flush=True)
    model.eval()


@torch.no_grad()
def accuracy(model: nn.Module, images: Tensor, labels: Tensor) -> float:
    """Return the fraction of the images that the model classifies correctly."""
    logits = torch.cat([model(batch) for batch in images.split(BATCH_SIZE)])
    return float((logits.argmax(1) == labels).float().mean())


def export(model: nn.Module, path: Path) -> None:
    """Write the model as ONNX, with BatchNorm folded into the convolutions."""
    torch.onnx.export(
        model,
        (torch.zeros(1, 1, 28, 28),),
        str(path),
        input_names=["image"],
        output_names=["logits"],
        opset_version=17,
        dynamo=False,
    )
    proto = onnx.load(path)
    # Replace generated names such as "/conv1/Conv" and "onnx::Conv_42".
    names: dict[str, str] = {}
    for node in proto.graph.node:
        _, layer, op = node.name.split("/")
        node.name = f"{layer}.{op.lower()}" if layer.startswith("silu") else layer
        if node.op_type == "Conv":
            names[node.input[1]] = f"{layer}.weight"
            names[node.input[2]] = f"{layer}.bias"
        if node.output[0] != "logits":
            names[node.output[0]] = f"{node.name}.out"
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    for tensor in proto.graph.initializer:
        tensor.name = names.get(tensor.name, tensor.name)
    proto.graph.name = "fashion"
    onnx.checker.check_model(proto, full_check=True)
    onnx.save(proto, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    data = Path("/usr/share/datasets/fashion-mnist")
    output = Path(__file__).with_name("fashion.onnx")
    parser.add_argument("--data", type=Path, default=data, help="folder of idx files")
    parser.add_argument("--output", type=Path, default=output, help="file to write")
    parser.add_argument("--epochs", type=int, default=10, help="passes over the data")
    parser.add_argument("--seed", type=int, default=0, help="random seed")
    args = parser.parse_args()
    if not args.data.is_dir():
        parser.error(f"{args.data} not found: install dataset-fashion-mnist")
    if args.epochs < 1:
        parser.error("--epochs must be at least 1")

    torch.set_num_threads(1)
    torch.manual_seed(args.seed)
    model = build()
    train(model, *load(args.data, "train"), args.epochs)
    export(model, args.output)
    print(f"test accuracy: {accuracy(model, *load(args.data, 't10k')):.2%}")


if __name__ == "__main__":
    main()
