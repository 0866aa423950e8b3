# SPDX-License-Identifier: MIT
"""Virtual environments for programs whose packages clash with the tests' own."""

import fcntl
import subprocess
import venv
from collections.abc import Sequence
from pathlib import Path


def python_with(folder: Path, installs: Sequence[str]) -> Path:
    """Returns the Python of `folder`, after running `pip install` there with each line once."""
    python, record = folder / "bin/python", folder / "complete"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not record.exists() or record.read_text() != repr(installs):
            venv.create(folder, clear=True, with_pip=True)
            for words in installs:
                subprocess.check_call([python, "-m", "pip", "install", "--quiet", *words.split()])
            record.write_text(repr(installs))
    return python
