# SPDX-License-Identifier: MIT
"""Tensors in dma-bufs, and runs that go on beside the caller."""

import os
import weakref
from collections.abc import Callable
from ctypes import c_void_p
from typing import Any

from numpy.typing import NDArray

from ._library import Error, library


class Buffer:
    """One input or output of a Session, in a dma-buf. It lasts until that releases it or closes."""

    def __init__(self, handle: c_void_p, index: int, *, is_output: bool) -> None:
        self._handle, self._index, self._is_output = handle, index, is_output
        why = library().rocket_buffer_why_copied(handle)
        self.why_copied: str | None = why and why.decode(errors="replace")
        """It is None if the NPU reads the buffer itself, and else says why the CPU copies it."""


class Run:
    """A run that has been started. `select` and `poll` find it readable once it has ended."""

    def __init__(self, fence: int, finish: Callable[[], list[NDArray[Any]]]) -> None:
        self._fence, self._finish = fence, finish
        self._outcome: list[NDArray[Any]] | Error | None = None
        weakref.finalize(self, os.close, fence)

    def fileno(self) -> int:
        return self._fence

    def result(self) -> list[NDArray[Any]]:
        """Waits for the run, and returns an array for each output or raises its error."""
        if self._outcome is None:
            try:
                self._outcome = self._finish()
            except Error as error:
                self._outcome = error
        if isinstance(self._outcome, Error):
            raise self._outcome
        return self._outcome
