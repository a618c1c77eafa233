"""Installs two models as Python packages, and compares them with LiteRT. Needs ai-edge-litert and pip.

check_python.py [PATH/TO/tflite-aot]
"""

import importlib
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from types import ModuleType

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

ROOT = Path(__file__).resolve().parent.parent
COMMAND = sys.argv[1] if len(sys.argv) > 1 else ROOT / "target/release/tflite-aot"
FOLDER = tempfile.TemporaryDirectory()


def install(name: str, *options: str) -> tuple[ModuleType, Interpreter]:
    model, source, site = ROOT / f"models/{name}.tflite", Path(FOLDER.name, name), Path(FOLDER.name, "site")
    subprocess.run([COMMAND, "compile", model, "--python", "--out", source, *options], check=True)
    environment = {**os.environ, "CARGO_TARGET_DIR": str(ROOT / "target/python-packages")}
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(site), str(source)]
    subprocess.run(pip, check=True, env=environment)
    sys.path.insert(0, str(site))
    importlib.invalidate_caches()
    litert = Interpreter(str(model), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    litert.allocate_tensors()
    return importlib.import_module(f"{name}_model"), litert


class Packages(unittest.TestCase):
    def test_a_classifier_gives_the_same_bits_and_checks_its_input(self) -> None:
        package, litert = install("colours")
        model = package.Colours()
        photo = np.random.default_rng(0).integers(0, [256, 200, 100], [1, 8, 12, 3]).astype(np.uint8)
        litert.set_tensor(litert.get_input_details()[0]["index"], photo)
        litert.invoke()
        expected = litert.get_tensor(litert.get_output_details()[0]["index"])
        for layout in (photo, np.asfortranarray(photo), photo.repeat(2, axis=2)[:, :, ::2]):
            np.testing.assert_array_equal(model.predict(layout), expected, strict=True)
        self.assertEqual(model.OUTPUT_LABELS, ["red", "green", "blue"])
        self.assertRaisesRegex(TypeError, "uint8.*float32", model.predict, photo.astype(np.float32))
        self.assertRaisesRegex(TypeError, "uint8.*list", model.predict, photo.tolist())
        self.assertRaisesRegex(ValueError, r"\[1, 8, 12, 3\].*\[8, 12, 3\]", model.predict, photo[0])

    def test_several_inputs_and_outputs_and_an_error(self) -> None:
        package, litert = install("tiny_language", "--state", "kv_cache_k")
        model, decode = package.TinyLanguage(), litert.get_signature_runner("decode")
        keys, values = np.zeros([1, 1, 8, 6], np.float32), np.zeros([1, 1, 6, 8], np.float32)
        inputs = {"mask": np.zeros([1, 1, 1, 8], np.float32), "kv_cache_v": values}
        for at in range(3):
            inputs |= {"tokens": np.full([1, 1], at + 4, np.int32), "input_pos": np.full([1], at, np.int32)}
            expected, found = decode(**inputs, kv_cache_k=keys), model.decode(**inputs)
            keys, inputs["kv_cache_v"] = expected.pop("kv_cache_k"), expected["kv_cache_v"]
            self.assertEqual(found.keys(), expected.keys())
            for name in expected:
                np.testing.assert_allclose(found[name], expected[name], atol=1e-4, strict=True)
        self.assertRaises(IndexError, model.decode, **inputs | {"tokens": np.full([1, 1], 11, np.int32)})


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
