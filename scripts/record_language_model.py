"""Makes models/tiny_language.tflite, and records LiteRT's logits with the cache passed by hand.

It has random weights, and the interface that litert-torch gives a language model. tests/state.rs makes the same calls.
Needs tensorflow and ai-edge-litert.
"""

import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tensorflow import Tensor
from tensorflow.compiler.tf2xla.python.xla import dynamic_update_slice

MODEL = Path(__file__).resolve().parent.parent / "models/tiny_language.tflite"
VOCABULARY, WIDTH, POSITIONS, PREFILL = 11, 6, 8, 4
CACHES = {"kv_cache_k": [1, 1, POSITIONS, WIDTH], "kv_cache_v": [1, 1, WIDTH, POSITIONS]}
# The first position of each call. Some lie past the cache's end, in whole or in part, and one before its start.
CALLS = [("prefill_4", 0), *(("decode", at) for at in (4, 5, 6, 7, 8, 1000, -1)), ("prefill_4", 6), ("decode", 7)]

random = np.random.default_rng(0)
EMBEDDINGS = random.normal(0, 1, [VOCABULARY, WIDTH]).astype(np.float32)
QUERY, KEY, VALUE = random.normal(0, 0.5, [3, WIDTH, WIDTH]).astype(np.float32)


def prefill(
    tokens: Tensor, input_pos: Tensor, mask: Tensor, kv_cache_k: Tensor, kv_cache_v: Tensor
) -> dict[str, Tensor]:
    x = tf.gather(EMBEDDINGS, tokens)[None]
    keys = dynamic_update_slice(kv_cache_k, x @ KEY, [0, 0, input_pos[0], 0])
    values = dynamic_update_slice(kv_cache_v, tf.transpose(x @ VALUE, [0, 1, 3, 2]), [0, 0, 0, input_pos[0]])
    return {"kv_cache_k": keys, "kv_cache_v": values}


def decode(
    tokens: Tensor, input_pos: Tensor, mask: Tensor, kv_cache_k: Tensor, kv_cache_v: Tensor
) -> dict[str, Tensor]:
    caches = prefill(tokens, input_pos, mask, kv_cache_k, kv_cache_v)
    x = tf.gather(EMBEDDINGS, tokens)[None]
    attention = tf.nn.softmax(tf.matmul(x @ QUERY, caches["kv_cache_k"], transpose_b=True) + mask)
    x += tf.matmul(attention, caches["kv_cache_v"], transpose_b=True)
    return {**caches, "logits": x[0] @ EMBEDDINGS.T}


def convert() -> bytes:
    signatures = {}
    for name, function, count in (("prefill_4", prefill, PREFILL), ("decode", decode, 1)):
        signatures[name] = tf.function(function).get_concrete_function(
            tf.TensorSpec([1, count], tf.int32),
            tf.TensorSpec([count], tf.int32),
            tf.TensorSpec([1, 1, count, POSITIONS]),
            *map(tf.TensorSpec, CACHES.values()),
        )
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(tf.Module(), folder, signatures)
        return bytes(tf.lite.TFLiteConverter.from_saved_model(folder).convert())


def main() -> None:
    MODEL.write_bytes(convert())
    litert = Interpreter(str(MODEL), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    caches = {name: np.zeros(shape, np.float32) for name, shape in CACHES.items()}
    logits = []
    for signature, start in CALLS:
        positions = start + np.arange(1 if signature == "decode" else PREFILL, dtype=np.int32)
        mask = np.where(np.arange(POSITIONS) <= np.abs(positions)[:, None], 0, -1e9).astype(np.float32)
        tokens = (3 * positions + 1) % VOCABULARY
        run = litert.get_signature_runner(signature)
        outputs = run(tokens=tokens[None], input_pos=positions, mask=mask[None, None], **caches)
        caches = {name: outputs[name] for name in CACHES}
        logits += [outputs["logits"]] if signature == "decode" else []
    MODEL.with_suffix(".logits").write_bytes(np.stack(logits).tobytes())


if __name__ == "__main__":
    main()
