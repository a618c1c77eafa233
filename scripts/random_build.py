"""Builds the generated code of many models as one program, which is much quicker than a program for each."""

import json
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

HARNESS = Path(__file__).with_name("random_harness.rs")

# Even inlining is off, since it would take most of the time. Overflow is checked.
QUICK = ["-Cno-prepopulate-passes", "-Ccodegen-units=1"]
RELEASE = ["-Copt-level=3"]


class StepFailed(Exception):
    """A program ended with an error, whose text this holds."""


def execute(command: Sequence[str | Path], inputs: bytes = b"") -> bytes:
    done = subprocess.run(command, input=inputs, capture_output=True, check=False)
    if done.returncode != 0:
        raise StepFailed(f"{Path(command[0]).name} ended with {done.returncode}: {done.stderr.decode()[:2000]}")
    return done.stdout


def write_crate(cli: Path, model: Path, options: list[str]) -> Path:
    crate = model.with_suffix("")
    execute([cli, "compile", model, "--name=Model", f"--out={crate}", *options])
    return crate


def build_runtime(crate: Path) -> list[str]:
    """Builds the runtime that came with a crate, and gives the flags with which rustc finds it."""
    manifest = f"--manifest-path={crate / 'Cargo.toml'}"
    command = ["cargo", "build", "--release", "--package=model-runtime", f"--target-dir={crate / 'target'}"]
    flags = [f"-L{crate / 'target/release/deps'}"]
    for message in map(json.loads, execute([*command, manifest, "--message-format=json"]).splitlines()):
        if message["reason"] == "compiler-artifact" and message["target"]["name"] in ("tflite_aot_runtime", "bytemuck"):
            flags.append(f"--extern={message['target']['name']}={message['filenames'][0]}")
    return flags


def module(crate: Path) -> str:
    """The crate's model, and a function that makes its calls. Its inputs are x0, x1... and its outputs y0, y1..."""
    source = crate / "src/model.rs"
    text = source.read_text()

    def places(prefix: str, group: str) -> list[str]:
        count = len(set(re.findall(rf"pub {prefix}\d+:", text)))
        return [f"{group}.{prefix}{position}" for position in range(count)] or [group]

    [accessor] = re.findall(r"pub fn (inputs?_mut)\(", text)
    [(method, result)] = re.findall(r"pub fn (predict_in_place|step_in_place)\([^)]*\)([^{]*)", text)
    return f"""mod {crate.name} {{
        include!({json.dumps(str(source))});

        pub fn run(mut inputs: &[u8]) {{
            let mut model = Model::boxed();
            crate::spoil(&mut *model);
            {"model.reset();" if method == "step_in_place" else ""}
            while !inputs.is_empty() {{
                let places = model.{accessor}();
                {"".join(f"crate::receive({place}, &mut inputs);" for place in places("x", "places"))}
                let outputs = model.{method}(){".unwrap()" if "Result<" in result else ""};
                {"".join(f"crate::send({place});" for place in places("y", "outputs"))}
            }}
        }}
    }}
    """


def build_program(crates: list[Path], folder: Path, flags: list[str]) -> Path:
    """A program that takes the name of one crate, reads that model's inputs, and writes its outputs."""
    arms = "".join(f'"{crate.name}" => {crate.name}::run(inputs),' for crate in crates)
    run = f"fn run(name: &str, inputs: &[u8]) {{ match name {{ {arms} _ => unreachable!() }} }}"
    (folder / "models.rs").write_text("".join(map(module, crates)) + run)
    (folder / "main.rs").write_text(HARNESS.read_text())
    program = folder / "program"
    execute(["rustc", folder / "main.rs", "-o", program, "--edition=2024", "-Awarnings", *flags])
    return program
