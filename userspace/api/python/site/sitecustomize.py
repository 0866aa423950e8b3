# SPDX-License-Identifier: MIT
"""With this folder on PYTHONPATH, each session of ONNX Runtime gets the NPU's provider.

The provider lies in the folder above. Every Python program under `rocket exec` imports this file,
so it imports little, and keeps to what Python 3.9 understands.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))
_LIBRARY = os.path.join(os.path.dirname(_HERE), "libonnxruntime_providers_rocket.so")
_NAME = "RocketExecutionProvider"
# This entry marks options to which the provider has been added. It is also the default.
_MARK = "ep.rocketexecutionprovider.claim"


def _say(message: str) -> None:
    print(f"rocket: {message}", file=sys.stderr)


def _is_marked(options: Any) -> bool:
    try:
        options.get_session_config_entry(_MARK)
    except RuntimeError:
        return False
    return True


def _with_provider(ort: Any, devices: list[Any]) -> Callable[..., None]:
    """Returns what takes the place of InferenceSession.__init__."""
    original = ort.InferenceSession.__init__

    def create(
        self: Any,
        path_or_bytes: Any,
        sess_options: Any = None,
        providers: Any = None,
        provider_options: Any = None,
        **rest: Any,
    ) -> None:
        options = sess_options or ort.SessionOptions()
        why_not = "it has providers of its own"
        if options.optimized_model_filepath:
            why_not = "it saves its optimised model"
        elif _is_marked(options) or not options.has_providers():
            try:
                if not options.has_providers():
                    options.add_provider_for_devices(devices, {"claim": "auto"})
                original(self, path_or_bytes, options, **rest)
                return
            except Exception as error:
                why_not = str(error)
        # A list of providers overrules the one that the options have by now.
        if _is_marked(options):
            providers = providers or ["CPUExecutionProvider"]
        original(self, path_or_bytes, sess_options, providers, provider_options, **rest)
        if _NAME not in self.get_providers():
            _say(f"a session goes without the NPU: {why_not}")

    return create


def _hook(ort: Any) -> None:
    if not hasattr(ort, "register_execution_provider_library"):
        _say(f"ONNX Runtime {ort.__version__} loads no provider; the NPU needs 1.23 or later")
        return
    register = ort.register_execution_provider_library
    register("rocket-site", _LIBRARY)

    def register_others(name: str, path: str) -> None:
        """A program that knows of the provider must not get it twice."""
        if os.path.basename(path) != os.path.basename(_LIBRARY):
            register(name, path)

    ort.register_execution_provider_library = register_others
    if devices := [device for device in ort.get_ep_devices() if device.ep_name == _NAME]:
        ort.InferenceSession.__init__ = _with_provider(ort, devices)


class _Finder:
    """Lets the other finders find ONNX Runtime, and hooks it once it has been imported."""

    def find_spec(self, name: str, *where: Any) -> importlib.machinery.ModuleSpec | None:
        if name != "onnxruntime":
            return None
        others = (one for one in sys.meta_path if not isinstance(one, _Finder))
        spec = next(filter(None, (one.find_spec(name, *where) for one in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_hook(module: ModuleType) -> None:
            execute(module)
            if module.__name__ != name:
                return
            try:
                _hook(module)
            except Exception as error:
                _say(f"the provider is not loaded: {error}")

        spec.loader.exec_module = execute_and_hook  # type: ignore[method-assign]
        return spec


def _run_hidden_module() -> None:
    """Python imports only the first module of this name, and Debian has one of its own."""
    places = [os.path.abspath(folder) for folder in sys.path]
    later = [folder for folder in places[places.index(_HERE) :] if folder != _HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec is not None and spec.loader is not None:
        sys.modules["sitecustomize"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


sys.meta_path.insert(0, _Finder())
_run_hidden_module()
