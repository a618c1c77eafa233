"""Makes the model and the recording of examples/keyword, from synthesised speech.

Needs tflite-micro, ai-edge-litert and scikit-learn.
"""

import wave
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from sklearn.neural_network import MLPClassifier
from tflite_micro import runtime

import front_end
from sweep_bundle import Array, Tensor, integers, options
from written_model import Model, constant, custom

EXAMPLE = Path(__file__).resolve().parent.parent / "examples/keyword"
RATE, HOP, FRAME = 8000, 160, 256
CHANNELS, FRAMES, HIDDEN = 16, 28, 48

# The first two formants of each vowel, in hertz. A word glides through its vowels.
VOWELS = {"a": (730, 1150), "e": (530, 1840), "i": (280, 2250), "o": (500, 850), "u": (300, 750)}
KEYWORDS = {"wow": "uau", "yeah": "iea", "why": "uai"}
OTHER_WORDS = ["a", "e", "i", "o", "u", "ou", "ei", "iu", "oi", "aia", "io"]
# The logarithms of the front end, as the network's input.
FEATURE_SCALE, FEATURE_ZERO = 1 / 64, -128
LOG_STEPS = 16


def say(vowels: str, random: np.random.Generator) -> Array:
    """The harmonics of a voice with its own pitch, pace and throat, shaped by two formants."""
    progress = np.linspace(0, 1, int(RATE * random.uniform(0.3, 0.48)))
    pitch = random.uniform(95, 230) * (1 + random.uniform(-0.2, 0.1) * progress)
    targets = np.array([VOWELS[vowel] for vowel in vowels]) * random.uniform(0.9, 1.12)
    harmonics = np.arange(1, 40)[:, None] * pitch
    gain = np.zeros_like(harmonics)
    for formant in targets.T:
        centre = np.interp(progress, np.linspace(0.1, 0.9, len(vowels)), formant)
        gain += 1 / (1 + ((harmonics - centre) / 110) ** 2)
    voice = (gain * (harmonics < RATE / 2) * np.sin(2 * np.pi * np.cumsum(harmonics, 1) / RATE)).sum(0)
    return np.asarray(voice * np.sin(np.pi * progress) ** 0.4 * random.uniform(800, 7000) / np.abs(voice).max())


def speech(words: list[str], random: np.random.Generator) -> tuple[Array, list[int]]:
    """The words between pauses, over a hiss, as rows of one hop. Also gives the hop at which each ends."""
    parts, ends = [], []
    for word in words:
        parts += [np.zeros(int(RATE * random.uniform(0.3, 0.6))), say(word, random)]
        ends.append(sum(map(len, parts)) // HOP)
    sound = np.concatenate([*parts, np.zeros(RATE // 3)])
    hiss = lfilter([1], [1, -0.7], random.normal(0, 1, sound.size))
    sound += hiss * np.interp(np.arange(sound.size), np.array(ends) * HOP, random.uniform(5, 90, len(ends)))
    return sound[: sound.size // HOP * HOP].astype(np.int16).reshape(-1, HOP), ends


def features(model: Model) -> Tensor:
    """From one hop of samples to the channels of the latest frames."""
    samples = model.input("int16", np.zeros((1, HOP)))
    framing = custom(frame_size=FRAME, frame_step=HOP, prefill=True)
    frames = model.add("SignalFramer", [samples], Tensor("int16", (1, FRAME)), framing, Tensor("bool", ()))
    frame = model.add("RESHAPE", [frames, integers([FRAME])], Tensor("int16", (FRAME,)))
    scaled, bits = front_end.auto_scale(model, front_end.window(model, frame, np.hanning(FRAME) * 4096, 12))
    bins = FRAME // 2 + 1
    energy = front_end.energy(model, front_end.fft(model, "SignalRfft", scaled, FRAME), 0, bins)
    channels = front_end.filter_bank(model, energy, bits, front_end.mel_bands(CHANNELS, bins, RATE, 150, 3200))
    stacking = custom(num_channels=CHANNELS, stacker_left_context=FRAMES - 1, stacker_right_context=0, stacker_step=1)
    stack = Tensor("int16", (FRAMES * CHANNELS,), [FEATURE_SCALE])
    model.add(
        "SignalStacker", [front_end.logarithm(model, channels, 0, LOG_STEPS)], stack, stacking, Tensor("bool", ())
    )
    return model.add("QUANTIZE", [stack], Tensor("int8", stack.shape, [FEATURE_SCALE], FEATURE_ZERO))


def file(model: Model, output: Tensor) -> bytes:
    model.writer.graph.outputs = [model.writer.index(output)]
    return bytes(model.writer.file())


def results(model: bytes, hops: Array) -> Array:
    """What TFLite Micro gives for each hop."""
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=1 << 16)

    def step(hop: Array) -> Array:
        interpreter.set_input(hop, 0)
        interpreter.invoke()
        return np.array(interpreter.get_output(0))

    return np.array([step(hop) for hop in hops])


def dense(model: Model, x: Tensor, weights: Array, bias: Array, result: Tensor, relu: bool) -> Tensor:
    scale = np.abs(weights).max() / 127
    stored = constant("int8", np.round(weights.T / scale), [scale])
    stored_bias = constant("int32", np.round(bias / (scale * x.scale)), [scale * x.scale])
    settings = options("FullyConnected", fusedActivationFunction=int(relu))
    return model.add("FULLY_CONNECTED", [x, stored, stored_bias], result, settings)


def main() -> None:
    random = np.random.default_rng(0)
    model = Model(calls=1)
    stack = features(model)
    classes = random.integers(0, len(KEYWORDS) + 1, 1600)
    spoken = [[random.choice(OTHER_WORDS), *KEYWORDS.values()][label] for label in classes]
    hops, ends = speech(spoken, random)
    inputs = (results(file(model, stack), hops).astype(np.float32) - FEATURE_ZERO) * FEATURE_SCALE
    # A keyword counts just after its end. The hops on either side of that, marked -1, may go either way.
    labels = np.zeros(len(hops), int)
    for label, end in zip(classes, ends, strict=True):
        labels[end - 5 : end + 10] = -1 if label else 0
        labels[end - 1 : end + 4] = label
    mean = inputs.mean(0)
    network = MLPClassifier([HIDDEN], alpha=1e-3, max_iter=25, random_state=0)
    network.fit(inputs[labels >= 0] - mean, labels[labels >= 0])

    (first, second), (first_bias, second_bias) = network.coefs_, network.intercepts_
    first_bias = first_bias - mean @ first
    hidden = np.maximum(inputs @ first + first_bias, 0)
    x = dense(model, stack, first, first_bias, Tensor("int8", (1, HIDDEN), [hidden.max() / 255], -128), relu=True)
    logits = Tensor("int8", (1, len(second_bias)), [np.abs(hidden @ second + second_bias).max() / 127])
    dense(model, x, second, second_bias, logits, relu=False)
    scores = Tensor("int8", logits.shape, [1 / 256], -128)
    model.add("SOFTMAX", [logits], scores, options("Softmax", beta=1.0))
    (EXAMPLE / "keyword.tflite").write_bytes(file(model, scores))

    unheard, _ = speech([KEYWORDS["yeah"], "oi", KEYWORDS["wow"], KEYWORDS["why"]], random)
    with wave.open(str(EXAMPLE / "speech.wav"), "wb") as recording:
        recording.setparams((1, 2, RATE, 0, "NONE", ""))
        recording.writeframes(unheard.tobytes())
    print("TFLite Micro hears", "".join(map(str, results(file(model, scores), unheard).argmax(2).ravel())))


if __name__ == "__main__":
    main()
