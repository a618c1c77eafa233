"""Times each operator alone beside LiteRT, in float32 and int8, and fails if one that matters is behind."""

import argparse
import math
import os
import re
import sys
import tempfile
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from compare_speed import litert_times, our_time
from sweep_bundle import Writer
from timed_operators import Layer, layers

# Below this, the call from Python is much of LiteRT's time.
SHORTEST_SECONDS = 5e-6
LEAST_RATIO = 0.9
TURNS = 3
# The operators that LiteRT has no version 1 of.
FIRST_VERSIONS = {"BROADCAST_TO": 2}


def write(layer: Layer, path: Path) -> None:
    writer = Writer()
    writer.add(layer.case, layer.more_outputs)
    writer.graph.inputs = [writer.index(tensor) for tensor in layer.fed()]
    writer.graph.outputs = [writer.index(tensor) for tensor in [layer.case.output, *layer.more_outputs]]
    model = schema.ModelT.InitFromPackedBuf(writer.file(), 0)
    model.operatorCodes[0].version = FIRST_VERSIONS.get(layer.case.operator, 1)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())


def seconds(cli: str, layer: Layer) -> tuple[float, float] | None:
    """LiteRT's time and ours, unless LiteRT cannot run it. One that seems behind gets more turns."""
    inputs = [np.asarray(tensor.fed, tensor.kind) for tensor in layer.fed()]
    theirs = ours = math.inf
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.tflite")
        write(layer, model)
        for _ in range(TURNS):
            theirs = min([theirs, *litert_times(model, inputs)])
            if theirs == math.inf:
                return None
            ours = min(ours, our_time(cli, model, inputs))
            if theirs > ours:
                break
    return theirs, ours


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the rows to time")
    parser.add_argument("--cli", default="tflite-aot", help="the command to time")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    behind = []
    print("| operator | LiteRT, µs | tflite-aot, µs | ratio |\n| --- | ---: | ---: | ---: |")
    for name, layer in layers():
        times = seconds(arguments.cli, layer) if re.search(arguments.pattern, name) else None
        if times:
            theirs, ours = times
            print(f"| {name} | {theirs * 1e6:.1f} | {ours * 1e6:.1f} | {theirs / ours:.2f} |", flush=True)
            if theirs > SHORTEST_SECONDS and theirs < LEAST_RATIO * ours:
                behind.append(name)
    print(f"\nBelow {LEAST_RATIO}: {', '.join(behind) or 'none'}")
    return 1 if behind else 0


if __name__ == "__main__":
    sys.exit(main())
