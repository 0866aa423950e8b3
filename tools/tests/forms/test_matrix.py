# SPDX-License-Identifier: MIT
"""Every published network on every broken board. cli/test_first_use.py has a sample of this."""

import functools

import pytest
from broken_boards import KINDS, board, corpus_network, seeded_board, verdicts
from networks import TFLITE

network_of = functools.cache(corpus_network)


@pytest.mark.parametrize("name", TFLITE)
def test_each_form_that_it_has_fails_in_each_way(corpus, new_cache, name):
    network = network_of(corpus, name)
    network.expect_right(board("none"))
    assert verdicts(board("none")) == []
    for form in network.forms("--cores", "frames"):
        for kind in KINDS:
            new_cache()
            device = board(f"{form}:{kind}")
            overlaps = form == "second-window" or kind == "beside"
            network.expect_right(device, "frames" if overlaps else "one")
            assert verdicts(device) or kind == "size" or overlaps, device
    network.expect_right(board("all"))
    assert network.forms("--device", board("all")) == []


@pytest.mark.parametrize("seed", range(50))
def test_several_forms_fail_at_once(corpus, seed):
    """The networks share the board's verdicts, and each seed starts with another network."""
    for at in range(len(TFLITE)):
        network_of(corpus, TFLITE[(seed + at) % len(TFLITE)]).expect_right(seeded_board(seed))
