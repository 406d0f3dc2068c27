"""Export the ONNX twin of the network in network.hpp, with seeded random weights."""

from collections import OrderedDict
from pathlib import Path

import torch
from torch import Tensor, nn


class Block(nn.Module):
    """Two convolutions with a shortcut around them."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(channels, channels, 3, padding=1)
        self.conv2 = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = torch.relu(x + self.conv2(torch.relu(self.conv1(x))))
        return y


def main() -> None:
    torch.manual_seed(0)
    model = nn.Sequential(
        OrderedDict(
            stem=nn.Conv2d(3, 8, 3, padding=1),
            silu=nn.SiLU(),
            block1=Block(8),
            down=nn.Conv2d(8, 16, 3, stride=2, padding=1),
            relu=nn.ReLU(),
            block2=Block(16),
            pool=nn.AdaptiveAvgPool2d(1),
            flatten=nn.Flatten(),
            fc=nn.Linear(16, 10),
        )
    )
    for name, parameter in model.named_parameters():
        if name.endswith(".weight"):
            nn.init.kaiming_normal_(parameter)

    image = torch.sin(torch.arange(3 * 32 * 32, dtype=torch.float32)).reshape(1, 3, 32, 32)
    path = Path(__file__).with_name("residual.onnx")
    torch.onnx.export(
        model, (image,), str(path), input_names=["image"], output_names=["logits"], opset_version=17, dynamo=False
    )
    print(" ".join(f"{logit:.3f}" for logit in model(image)[0].tolist()))


if __name__ == "__main__":
    main()
