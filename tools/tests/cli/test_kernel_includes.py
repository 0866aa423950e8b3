# SPDX-License-Identifier: MIT
"""The driver's modules must depend on each other in one direction only."""

import graphlib
import re

import pytest
from programs import ROOT


def module_order(folder):
    """A .c file and the header of the same name are one module. A circle raises CycleError."""
    sorter = graphlib.TopologicalSorter()
    for path in folder.glob("*.[ch]"):
        included = re.findall(r'^#\s*include "(\w+)\.h"', path.read_text(), re.M)
        sorter.add(path.stem, *(name for name in included if name != path.stem))
    return list(sorter.static_order())


def test_the_drivers_modules_form_no_circle():
    order = module_order(ROOT / "kernel")
    assert order.index("rocket_core") < order.index("rocket_arbiter") < order.index("rocket_drv")


def test_a_circle_through_source_files_and_headers_is_found(tmp_path):
    for name, included in [("a.c", "b"), ("b.h", "c"), ("c.c", "a")]:
        (tmp_path / name).write_text(f'#include "{included}.h"\n')
    with pytest.raises(graphlib.CycleError):
        module_order(tmp_path)
