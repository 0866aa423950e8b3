# SPDX-License-Identifier: MIT
"""Exports trained networks from Hugging Face through TensorFlow and tf2onnx, as users do.

Those need older packages than the tests, so they get an environment of their own in the cache.
"""

import importlib
import subprocess
import sys
from pathlib import Path
from typing import Any

from environments import python_with

NETWORKS = {
    "resnet50": ("microsoft/resnet-50", (1, 3, 224, 224)),
    "vit": ("google/vit-base-patch16-224", (1, 3, 224, 224)),
    "whisper": ("openai/whisper-tiny", (1, 80, 3000)),
}
# The versions that the second line would ask for clash with the first's, but are not needed.
INSTALLS = (
    "tensorflow-cpu==2.17.1",
    "--no-deps transformers==4.44.2 tf-keras==2.17.0 tf2onnx==1.16.1 onnx==1.16.2",
    "huggingface_hub<1 tokenizers==0.19.1 protobuf==3.20.3 safetensors regex pyyaml tqdm pillow",
)


def tensorflow_python(cache: Path) -> Path:
    return python_with(cache / "tensorflow", INSTALLS)


def exported(name: str, cache: Path) -> Path:
    """Returns the network's file in `cache`, and exports it first if it is not there."""
    model = cache / f"{name}.onnx"
    if model.exists():
        return model
    python = tensorflow_python(cache)
    subprocess.check_call([python, __file__, name, partial := model.with_suffix(".partial")])
    return partial.rename(model)


def _export(name: str, path: str) -> None:
    tf, tf2onnx, transformers = map(
        importlib.import_module, ("tensorflow", "tf2onnx", "transformers")
    )
    source, shape = NETWORKS[name]
    speech = name == "whisper"
    kind = transformers.TFWhisperModel if speech else transformers.TFAutoModelForImageClassification
    model = kind.from_pretrained(source)

    def run(x: Any) -> Any:
        return model.model.encoder(x)[0] if speech else model(x).logits

    signature = [tf.TensorSpec(shape, tf.float32, "x")]
    function = tf.function(run, input_signature=signature)
    tf2onnx.convert.from_function(function, signature, opset=17, output_path=path)


if __name__ == "__main__":
    _export(*sys.argv[1:])
