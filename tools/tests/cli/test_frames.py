# SPDX-License-Identifier: MIT
"""Buffers and fences from Python. The sim takes any file for a dma-buf."""

import os
import select

import numpy as np
import pytest
import rocket_npu
from programs import DEMO

FRAMES = np.random.default_rng(1).integers(0, 256, (2, 80, 96, 3), np.uint8)


def test_a_part_of_a_frame_goes_in_and_the_result_comes_out(tmp_path):
    session = rocket_npu.Session(DEMO, device="sim")
    expected = [session.run(frame[2:66, 16:80])[0] for frame in FRAMES]
    assert not np.array_equal(*expected)
    with (tmp_path / "in").open("w+b") as camera, (tmp_path / "out").open("w+b") as scores:
        camera.truncate(FRAMES[0].nbytes)
        scores.truncate(expected[0].nbytes)
        frame = session.import_input(camera.fileno(), offset=2 * 288 + 48, rows=64, row_stride=288)
        output = session.import_output(scores.fileno())
        assert frame.why_copied is None and "layout" in output.why_copied

        drawn = os.eventfd(0)
        run = session.start(frame, outputs=[output], fence=drawn)
        assert select.select([run], [], [], 0.01)[0] == []
        with pytest.raises(rocket_npu.InputError, match="has been started"):
            session.start(frame)
        os.pwrite(camera.fileno(), FRAMES[0].tobytes(), 0)
        os.eventfd_write(drawn, 1)
        assert select.select([run], [], [])[0] == [run]
        assert np.array_equal(run.result()[0], expected[0])

        assert np.array_equal(session.start(FRAMES[1, 2:66, 16:80]).result()[0], expected[1])
        assert (tmp_path / "out").read_bytes() == expected[0].tobytes()
        for wrong in (
            lambda: session.start(output),
            lambda: rocket_npu.Session(session.model).start(frame),
        ):
            with pytest.raises(rocket_npu.InputError, match="no input of this Session"):
                wrong()
        descriptors = len(os.listdir("/proc/self/fd"))
        session.release(frame)
        assert len(os.listdir("/proc/self/fd")) == descriptors - 1


def test_a_failed_run_keeps_its_error():
    session = rocket_npu.Session(DEMO, device="sim")
    reader, writer = os.pipe()
    os.close(writer)
    run = session.start(FRAMES[0, :64, :64], fence=reader)
    for _ in range(2):
        with pytest.raises(rocket_npu.DeviceError, match="never signalled"):
            run.result()
    assert session.start(FRAMES[0, :64, :64]).result()
