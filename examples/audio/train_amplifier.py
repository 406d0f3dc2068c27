"""Train a small WaveNet on whole signals to imitate an overdrive, and export it as amplifier.onnx."""

from pathlib import Path

import torch
from torch import Tensor, nn


class Amplifier(nn.Module):
    def __init__(self, channels: int = 8) -> None:
        super().__init__()
        self.widen = nn.Conv1d(1, channels, 1)
        self.filters = nn.ModuleList(nn.Conv1d(channels, channels, 3, dilation=2**i) for i in range(4))
        self.head = nn.Conv1d(channels, 1, 1)

    def forward(self, signal: Tensor) -> Tensor:
        x = torch.tanh(self.widen(8 * signal))
        for i, conv in enumerate(self.filters):
            # Padding only the past makes the convolution causal.
            x = x + torch.tanh(conv(nn.functional.pad(x, (2 * 2**i, 0))))
        y: Tensor = self.head(x)
        return y


def overdrive(signal: Tensor) -> Tensor:
    """A soft clipper and a low-pass filter: y[n] = (tanh(8 x[n]) + 3 y[n - 1]) / 4."""
    response = 0.25 * 0.75 ** torch.arange(63, -1, -1)
    return nn.functional.conv1d(nn.functional.pad(torch.tanh(8 * signal), (63, 0)), response[None, None])


def random_signals(count: int, frames: int) -> Tensor:
    """Chords of three tones, with a little noise."""
    amplitude, pitch, phase = torch.rand(3, count, 3, 1)
    tones = 0.25 * amplitude**2 * torch.sin(0.5 * pitch**3 * torch.arange(frames) + 7 * phase)
    return tones.sum(1, keepdim=True) + 0.01 * torch.randn(count, 1, frames)


def main() -> None:
    torch.manual_seed(0)
    model = Amplifier()
    steps = 2000
    optimizer = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for _ in range(steps):
        signals = random_signals(16, 128)
        loss = nn.functional.mse_loss(model(signals), overdrive(signals))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    print(f"root mean square error: {loss.item() ** 0.5:.4f}")

    torch.onnx.export(
        model,
        (torch.zeros(1, 1, 128),),
        str(Path(__file__).with_name("amplifier.onnx")),
        input_names=["clean"],
        output_names=["loud"],
        dynamic_axes={"clean": {2: "time"}, "loud": {2: "time"}},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
