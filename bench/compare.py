"""Times ONNX models in zant, ONNX Runtime, OpenVINO and MNN, and prints a table.

The engines take turns, each in a process of its own; an engine's figure is its best median of the rounds.
"""

import argparse
import html
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

SECONDS = 0.5
Shapes = dict[str, list[int]]


def random_inputs(model: Path, shapes: Shapes) -> dict[str, Any]:
    """As `zant bench` makes them: a symbolic first axis is 1, and integers are 1."""
    import numpy as np
    import onnx

    graph = onnx.load(model, load_external_data=False).graph
    weights = {tensor.name for tensor in graph.initializer}
    inputs = {}
    for value in (value for value in graph.input if value.name not in weights):
        tensor = value.type.tensor_type
        sizes = [shapes.get(dim.dim_param, [max(dim.dim_value, 1)])[0] for dim in tensor.shape.dim]
        shape = shapes.get(value.name, sizes)
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        values = np.random.default_rng(0).uniform(0.01, 1, shape) if dtype.kind == "f" else np.ones(shape)
        inputs[value.name] = values.astype(dtype)
    return inputs


def onnxruntime_call(model: Path, inputs: dict[str, Any], threads: int) -> Callable[[], object]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name)
    return lambda: session.run_with_iobinding(binding)


def openvino_call(model: Path, inputs: dict[str, Any], threads: int) -> Callable[[], object]:
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    request.infer(inputs)
    return lambda: request.infer(share_outputs=True)


def mnn_call(model: Path, inputs: dict[str, Any], threads: int) -> Callable[[], object]:
    """MNN runs some graphs without complaint and wrongly, so its first result is compared with ONNX Runtime's."""
    # These two are MNN's compiled modules. Its Python package around them would send usage reports.
    import _mnncengine as engine
    import numpy as np
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        converted = f"{folder}/model.mnn"
        arguments = ["mnnconvert", "--framework", "ONNX", "--modelFile", str(model), "--MNNModel", converted]
        subprocess.run([sys.executable, "-c", f"import _tools; _tools.mnnconvert({arguments!r})"], check=True)
        net = engine.Interpreter(converted)
    session = net.createSession({"numThread": threads, "precision": "high"})
    for name, array in inputs.items():
        net.resizeTensor(net.getSessionInput(session, name), array.shape)
    net.resizeSession(session)

    reference = onnxruntime.InferenceSession(model)
    expected = {port.name: reference.run([port.name], inputs)[0] for port in reference.get_outputs()}
    del reference

    def host_tensor(array: Any) -> Any:
        if array.dtype != np.float32:
            raise ValueError(f"only float32 inputs and outputs are compared, not {array.dtype}")
        return engine.Tensor(array.shape, engine.Halide_Type_Float, array.copy(), engine.Tensor_DimensionType_Caffe)

    sources = {name: (net.getSessionInput(session, name), host_tensor(x)) for name, x in inputs.items()}
    results = {
        name: (net.getSessionOutput(session, name), host_tensor(np.zeros_like(y))) for name, y in expected.items()
    }

    def call() -> None:
        for inside, outside in sources.values():
            inside.copyFrom(outside)
        net.runSession(session)
        for inside, outside in results.values():
            inside.copyToHostTensor(outside)

    call()
    for name, y in expected.items():
        if not np.allclose(results[name][1].getNumpyData().reshape(y.shape), y, rtol=0, atol=np.abs(y).max() / 100):
            raise ValueError(f"its {name} differs from ONNX Runtime's")
    return call


PEERS = {"ONNX Runtime": onnxruntime_call, "OpenVINO": openvino_call, "MNN": mnn_call}


def time_peer(peer: str, model: Path, shapes: Shapes, threads: int) -> float:
    call = PEERS[peer](model, random_inputs(model, shapes), threads)
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while len(times) < 7 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times[2:]) * 1e3


def median_ms(engine: str, command: list[str]) -> float:
    """Infinite for a peer that cannot run the model."""
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode == 0:
        # MNN prints its own lines around the report.
        report, _ = json.JSONDecoder().raw_decode(
            run.stdout, run.stdout.find('{"median_ms"') if engine != "zant" else 0
        )
        return float(report["median_ms"])
    if engine == "zant":
        sys.exit(run.stderr.strip())
    print(f"{engine} failed: {run.stderr.strip().rpartition(chr(10))[2]}", file=sys.stderr)
    return float("inf")


def chart(ratios: dict[str, float]) -> str:
    """Bars of zant's speed over the fastest peer's, as SVG."""
    left, row, unit = 170, 22, 400 / max(2.0, *ratios.values())
    height = row * len(ratios) + 40
    parts = [f'<rect width="640" height="{height}" fill="white"/>']
    for index, (name, ratio) in enumerate(ratios.items()):
        y = 10 + index * row
        parts += [
            f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{html.escape(name)}</text>',
            f'<rect x="{left}" y="{y}" width="{ratio * unit:.0f}" height="17" fill="#3b7dd8"/>',
            f'<text x="{left + ratio * unit + 6:.0f}" y="{y + 13}">{ratio:.2f}x</text>',
        ]
    parts += [
        f'<path d="M{left + unit:.0f} 4V{height - 24}" stroke="black" stroke-dasharray="3"/>',
        f'<text x="{left + unit:.0f}" y="{height - 8}" text-anchor="middle">the fastest peer</text>',
    ]
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 {height}" font-family="sans-serif" font-size="13">'
    )
    return "\n".join([head, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    parser.add_argument("--zant", default="build/zant")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--shape", action="append", default=[], metavar="NAME=SIZES")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    parser.add_argument("--peer", choices=PEERS, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        named = (shape.rpartition("=") for shape in args.shape)
        shapes = {name: [int(size) for size in sizes.split("x")] for name, _, sizes in named}
        print(json.dumps({"median_ms": time_peer(args.peer, args.models[0], shapes, args.threads)}))
        return

    flags = [f"--threads={args.threads}", *(f"--shape={shape}" for shape in args.shape)]
    print(f"| Model | zant, ms | {' | '.join(PEERS)} | Fastest peer / zant |\n|---|{'--:|' * (len(PEERS) + 2)}")
    ratios = {}
    for model in args.models:
        commands = {"zant": [args.zant, "bench", str(model), f"--seconds={SECONDS}", "--json", *flags]}
        commands |= {peer: [sys.executable, __file__, str(model), f"--peer={peer}", *flags] for peer in PEERS}
        best = {engine: median_ms(engine, command) for engine, command in commands.items()}
        able = [engine for engine, ms in best.items() if ms < float("inf")]
        for engine in able * (args.rounds - 1):
            best[engine] = min(best[engine], median_ms(engine, commands[engine]))
        own, *peers = best.values()
        name = model.parent.name if model.stem == "model" else model.stem
        if min(peers) < float("inf"):
            ratios[name] = min(peers) / own
        cells = " | ".join(f"{ms:.3g}" if ms < float("inf") else "" for ms in best.values())
        print(f"| {name} | {cells} | {min(peers) / own:.2f}x |", flush=True)
    if ratios:
        print(f"\nGeometric mean: {geometric_mean(ratios.values()):.2f}x")
        if args.chart:
            args.chart.write_text(chart(ratios), encoding="utf-8")


if __name__ == "__main__":
    main()
