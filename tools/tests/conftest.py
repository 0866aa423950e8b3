# SPDX-License-Identifier: MIT
import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("ROCKET_CORPUS"):
        pytest.skip("no corpus: ROCKET_CORPUS is not set")
    return Path(os.environ["ROCKET_CORPUS"])
