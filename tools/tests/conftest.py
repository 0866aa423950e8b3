# SPDX-License-Identifier: MIT
import functools
import os
import shutil
from pathlib import Path

import pytest


def pytest_configure():
    """The user's choice of a device must not reach the tests."""
    os.environ.pop("ROCKET_DEVICE", None)


@pytest.fixture(scope="session")
def corpus():
    if not os.environ.get("ROCKET_CORPUS"):
        pytest.skip("no corpus: ROCKET_CORPUS is not set")
    return Path(os.environ["ROCKET_CORPUS"])


@pytest.fixture(params=["sim", "sim:rk3588"])
def each_chip(request, monkeypatch):
    """The test runs for each chip, whose simulator is then the default device."""
    monkeypatch.setenv("ROCKET_DEVICE", request.param)
    return request.param


@pytest.fixture(autouse=True)
def new_cache(tmp_path_factory, monkeypatch):
    """Each test has an empty cache for the check on first use, and may call this to empty it."""
    folder = tmp_path_factory.getbasetemp() / "first-use"
    monkeypatch.setenv("ROCKET_CACHE_DIR", str(folder))
    empty = functools.partial(shutil.rmtree, folder, ignore_errors=True)
    empty()
    return empty
