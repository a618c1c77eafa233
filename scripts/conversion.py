"""TensorFlow functions to .tflite files, in each of the converter's quantisations."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
import tensorflow as tf

Mode = Literal["f32", "int8", "uint8", "16x8", "hybrid", "f16", "flex", "only_flex"]


def convert(
    function: Callable[..., Any],
    specs: Sequence[tf.TensorSpec],
    mode: Mode = "f32",
    samples: Sequence[Sequence[np.ndarray]] = (),
) -> bytes:
    """The integer modes calibrate on `samples`, each of which holds one array for each input."""
    traced = tf.function(lambda *inputs: function(*inputs), autograph=False).get_concrete_function(*specs)
    module = tf.Module()
    module.weights = list(traced.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], module)
    if mode == "flex":
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    elif mode == "only_flex":
        converter.target_spec.supported_ops = [tf.lite.OpsSet.SELECT_TF_OPS]
    elif mode != "f32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode == "f16":
        converter.target_spec.supported_types = [tf.float16]
    if mode in ("int8", "uint8", "16x8"):
        names = [spec.name for spec in specs]
        converter.representative_dataset = lambda: (dict(zip(names, sample, strict=True)) for sample in samples)
        integer = {"int8": tf.int8, "uint8": tf.uint8, "16x8": tf.int16}[mode]
        converter.inference_input_type = converter.inference_output_type = integer
    if mode == "16x8":
        converter.target_spec.supported_ops = [
            tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        ]
    return bytes(converter.convert())
