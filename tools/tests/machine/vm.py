# SPDX-License-Identifier: MIT
from programs import ROOT, call


def vm(script, *options, status=0):
    """Any kernel warning or violation gives the status 1."""
    command = [ROOT / "tools/vm", "--no-build", *options, "--", "sh", "-ec", script]
    return call(*command, status=status)


def tree(folder, changes):
    """The options for a machine whose device tree is changed so."""
    path = folder / "changed.dts"
    path.write_text(f'#include "test-machine.dts"\n{changes}\n')
    return ["--device-tree", path]
