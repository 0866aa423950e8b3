# SPDX-License-Identifier: MIT
"""delegated.py MODULE DELEGATE MODEL...: compares each model's outputs with and without it.

With the word "keras" for the delegate, it writes two models instead.
"""

import importlib
import sys
from pathlib import Path

import numpy as np


def write_keras_models(tf):
    """Their batches are open, so the converter leaves shapes to be computed."""
    layers = tf.keras.layers
    tf.keras.utils.set_random_seed(1)
    image = tf.keras.Input((32, 32, 3))
    x = layers.Conv2D(32, 3, 2, "same", activation="relu")(image)
    x = layers.Conv2D(32, 3, padding="same", activation="relu")(x)
    x = layers.Conv2DTranspose(16, 3, 2, "same")(x)
    x = layers.Conv2D(16, 3, padding="same")(layers.UpSampling2D()(x))
    model = tf.keras.Model(image, layers.Dense(8)(layers.Reshape((-1, 64))(x)))
    function = tf.function(model).get_concrete_function(tf.TensorSpec(image.shape))
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    frozen = convert_variables_to_constants_v2(function)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
    Path("float.tflite").write_bytes(converter.convert())
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    samples = np.random.default_rng(1).random((8, 1, 1, 32, 32, 3), np.float32)
    converter.representative_dataset = lambda: map(list, samples)
    Path("int8.tflite").write_bytes(converter.convert())


def run(interpreter, x):
    (port,) = interpreter.get_input_details()
    if list(port["shape"]) != list(x.shape):
        interpreter.resize_tensor_input(port["index"], x.shape)
    interpreter.allocate_tensors()
    interpreter.set_tensor(port["index"], x)
    interpreter.invoke()
    return [interpreter.get_tensor(one["index"]) for one in interpreter.get_output_details()]


def compare(lite, library, path):
    alone = lite.Interpreter(path)
    delegated = lite.Interpreter(path, experimental_delegates=[lite.load_delegate(library)])
    (port,) = alone.get_input_details()
    _, height, width, _ = port["shape"]
    picture = np.load("picture.npy")
    rows, columns = (np.linspace(0, 511, count).astype(int) for count in (height, width))
    x = picture[None, rows][:, :, columns]
    x = x if port["dtype"] == np.uint8 else np.float32(x / 255)
    worst = 0
    for batch in [1, 3][: 1 + (port["shape_signature"][0] < 0)]:
        images = np.concatenate([np.roll(x, i, 1) for i in range(batch)])
        for ours, theirs in zip(run(delegated, images), run(alone, images), strict=True):
            assert ours.shape == theirs.shape
            error = np.linalg.norm(1.0 * ours - theirs) / max(np.linalg.norm(1.0 * theirs), 1)
            worst = max(worst, error)
    print(worst)


module = importlib.import_module(sys.argv[1])
if sys.argv[2] == "keras":
    write_keras_models(module)
else:
    for model in sys.argv[3:]:
        compare(module, sys.argv[2], model)
