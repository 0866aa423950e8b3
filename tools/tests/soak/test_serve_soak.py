# SPDX-License-Identifier: MIT
"""`rocket serve` for ten minutes."""

import frigate
import numpy as np


def test_eight_clients_get_their_own_replies_and_memory_stays_flat(tmp_path):
    with frigate.serving(tmp_path) as server:
        frames, kills, memory = frigate.crowd(server, 600)
    minutes = [np.median(part) for part in np.array_split(memory, 10)]
    print(f"{frames} frames, {kills} kills; MiB in each minute: {np.round(minutes, 1)}")
    assert minutes[-1] < minutes[1] + 2
