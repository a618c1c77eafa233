"""Times each operator beside LiteRT, and fails if one that matters is behind."""

import argparse
import math
import os
import re
import sys
import tempfile
from pathlib import Path

import flatbuffers
from ai_edge_litert import schema_py_generated as schema

from compare_speed import litert_times, our_time
from own_models import ROOT
from timed_operators import common_rows
from timed_rare_operators import rare_rows
from written_model import Model

# Below this, the call from Python is much of LiteRT's time.
SHORTEST_SECONDS = 5e-6
LEAST_RATIO = 0.9
TURNS = 3
# The operators that LiteRT has no version 1 of.
FIRST_VERSIONS = {"BROADCAST_TO": 2}
# They run other operators, keep a variable, or do their work at build time.
UNTIMED = {
    *("CALL_ONCE", "IF", "STABLEHLO_CASE", "STABLEHLO_COMPOSITE", "WHILE"),
    *("ASSIGN_VARIABLE", "READ_VARIABLE", "VAR_HANDLE"),
    *("BROADCAST_ARGS", "DENSIFY", "RANGE", "RANK", "SHAPE"),
}


def without_rows(names: list[str]) -> set[str]:
    """The operators that compile and have no row. LiteRT runs neither Flex nor Signal operators."""
    lists = (ROOT / "docs/operators.md").read_text().split("## Builtin")[1].split("## Flex")[0]
    return set(re.findall(r"`(?!Signal)([\w.]+)`", lists)) - {name.split()[0] for name in names} - UNTIMED


def write(written: Model, path: Path) -> None:
    model = schema.ModelT.InitFromPackedBuf(written.file(), 0)
    for code, operator in zip(model.operatorCodes, written.writer.operators, strict=True):
        code.version = FIRST_VERSIONS.get(operator, 1)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    path.write_bytes(builder.Output())


def seconds(cli: str, written: Model) -> tuple[float, float] | None:
    """LiteRT's time and ours, unless LiteRT cannot run it. One that seems behind gets more turns."""
    inputs = [values[0, ...] for values in written.fed]
    theirs = ours = math.inf
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.tflite")
        write(written, model)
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
    rows = dict([*common_rows(), *rare_rows()])
    if missing := without_rows(list(rows)):
        raise SystemExit(f"No row for {', '.join(sorted(missing))}")
    behind = []
    print("| operator | LiteRT, µs | tflite-aot, µs | ratio |\n| --- | ---: | ---: | ---: |")
    for name, model in rows.items():
        times = seconds(arguments.cli, model) if re.search(arguments.pattern, name) else None
        if times:
            theirs, ours = times
            print(f"| {name} | {theirs * 1e6:.1f} | {ours * 1e6:.1f} | {theirs / ours:.2f} |", flush=True)
            if theirs > SHORTEST_SECONDS and theirs < LEAST_RATIO * ours:
                behind.append(name)
    print(f"\nBelow {LEAST_RATIO}: {', '.join(behind) or 'none'}")
    return 1 if behind else 0


if __name__ == "__main__":
    sys.exit(main())
