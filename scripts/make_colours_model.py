"""Makes models/colours.tflite, a tiny classifier of photos with metadata. Needs tensorflow and ai-edge-litert."""

import struct
import zipfile
from collections.abc import Sequence
from pathlib import Path

import flatbuffers
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

MODEL = Path(__file__).resolve().parent.parent / "models/colours.tflite"
SHAPE = [1, 8, 12, 3]
LABELS = "red\ngreen\nblue\n"
NORMALIZATION, AXIS_LABELS = 1, 2

builder = flatbuffers.Builder()


def convert() -> bytes:
    """Names the channel that is brightest on average."""
    classify = tf.function(lambda photo: tf.nn.softmax(4 * tf.reduce_mean(photo, [1, 2])))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([classify.get_concrete_function(tf.TensorSpec(SHAPE))])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([np.full(SHAPE, level, np.float32)] for level in (-1, 1))
    converter.inference_input_type = converter.inference_output_type = tf.uint8
    return bytes(converter.convert())


def table(fields: dict[int, str | int | bytes]) -> int:
    """By slot: a text, the offset of a table or a vector, or one byte."""
    values = {slot: builder.CreateString(value) if isinstance(value, str) else value for slot, value in fields.items()}
    builder.StartObject(max(fields) + 1)
    for slot, value in values.items():
        if isinstance(value, bytes):
            builder.PrependUint8Slot(slot, value[0], 0)
        else:
            builder.PrependUOffsetTRelativeSlot(slot, value, 0)
    return int(builder.EndObject())


def tables(offsets: Sequence[int]) -> int:
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())


def metadata() -> bytes:
    half = builder.CreateNumpyVector(np.array([127.5], np.float32))
    normalization = table({0: struct.pack("B", NORMALIZATION), 1: table({0: half, 1: half})})
    labels = table({0: "labels.txt", 2: struct.pack("B", AXIS_LABELS)})
    photo = table({1: "A photo in RGB", 4: tables([normalization])})
    scores = table({1: "The probability of each colour", 6: tables([labels])})
    graph = table({2: tables([photo]), 3: tables([scores])})
    builder.Finish(table({0: "Colours", 1: "Tells the main colour of a photo", 3: tables([graph])}), b"M001")
    return bytes(builder.Output())


def main() -> None:
    model = schema.ModelT.InitFromPackedBuf(convert())
    model.metadata = [schema.MetadataT(name="TFLITE_METADATA", buffer=len(model.buffers))]
    model.buffers.append(schema.BufferT(data=np.frombuffer(metadata(), np.uint8)))
    file = flatbuffers.Builder()
    file.Finish(model.Pack(file), b"TFL3")
    MODEL.write_bytes(file.Output())
    with zipfile.ZipFile(MODEL, "a") as archive:
        archive.writestr(zipfile.ZipInfo("labels.txt"), LABELS)


if __name__ == "__main__":
    main()
