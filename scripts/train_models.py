"""Makes the files in models/. Needs tensorflow, tf-keras, ai-edge-litert and scikit-learn."""

from pathlib import Path

import flatbuffers
import numpy as np
import tensorflow as tf
import tf_keras as keras
from ai_edge_litert import schema_py_generated as schema
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tf_keras import layers

from answer import record_calls
from conversion import convert

MODELS = Path(__file__).resolve().parent.parent / "models"


def digits() -> bytes:
    """An int8 convolutional classifier. Also writes the images that it never saw."""
    data = load_digits()
    train, held_out, train_labels, labels = train_test_split(data.data, data.target, test_size=200, random_state=0)
    # A pixel is from 0 to 16, so it is one digit in base 17.
    rows = ("".join(np.base_repr(int(pixel), 17) for pixel in image) for image in held_out)
    text = "".join(f"{label} {row}\n" for label, row in zip(labels, rows, strict=True))
    (MODELS / "digits_held_out.txt").write_text(text)

    images = train.reshape(-1, 8, 8, 1).astype(np.float32) / 16
    model = keras.Sequential(
        [
            layers.Conv2D(16, 3, padding="same", activation="relu"),
            layers.Conv2D(32, 3, activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(10, activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(4e-3), "sparse_categorical_crossentropy")
    model.fit(images, train_labels, epochs=15, verbose=0)
    return convert(model, [tf.TensorSpec([1, 8, 8, 1], name="image")], "int8", images[:300, None, None])


def sine() -> bytes:
    """sin(x) for x from 0 to 2 pi, with an open batch."""
    x = np.linspace(0, 2 * np.pi, 512, dtype=np.float32)[:, None]
    hidden = [layers.Dense(16, activation="tanh") for _ in range(2)]
    model = keras.Sequential([layers.Rescaling(1 / np.pi, -1), *hidden, layers.Dense(1)])
    model.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(2e-2, 1600)), "mse")
    model.fit(x, np.sin(x), epochs=100, verbose=0)
    return convert(model, [tf.TensorSpec([None, 1], name="x")])


def forecast() -> bytes:
    """An LSTM that takes one sample of a wave a call, and tells the next. It has to remember the wave's frequency."""
    random = np.random.default_rng(0)
    frequency, phase = random.uniform(0.2, 0.9, (1024, 1, 1)), random.uniform(0, 2 * np.pi, (1024, 1, 1))
    waves = np.sin(frequency * np.arange(33)[:, None] + phase).astype(np.float32)
    model = keras.Sequential([keras.Input([None, 1]), layers.LSTM(16, return_sequences=True), layers.Dense(1)])
    model.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(3e-2, 640)), "mse")
    model.fit(waves[:, :-1], waves[:, 1:], epochs=20, verbose=0)
    return convert(model, [tf.TensorSpec([1, 1, 1], name="sample")])


def median() -> bytes:
    """A custom operator, MedianFilter, whose one byte of options is the width of its window."""
    tensors = [schema.TensorT(shape=[8], name="signal"), schema.TensorT(shape=[6], name="filtered")]
    operator = schema.OperatorT(inputs=[0], outputs=[1], customOptions=[3])
    custom = schema.BuiltinOperator.CUSTOM
    model = schema.ModelT(
        version=3,
        operatorCodes=[schema.OperatorCodeT(builtinCode=custom, customCode="MedianFilter")],
        subgraphs=[schema.SubGraphT(tensors=tensors, inputs=[0], outputs=[1], operators=[operator])],
        buffers=[schema.BufferT()],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


if __name__ == "__main__":
    for make in (median, digits, sine, forecast):
        keras.utils.set_random_seed(0)
        (MODELS / f"{make.__name__}.tflite").write_bytes(make())
    for name in ("digits", "sine", "forecast"):
        record_calls(MODELS / f"{name}.tflite", 8, np.random.default_rng(0))
