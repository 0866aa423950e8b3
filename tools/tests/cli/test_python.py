# SPDX-License-Identifier: MIT
"""The rocket_npu module."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import frameworks
import numpy as np
import onnx_cases
import pytest
import rocket_npu
from programs import DEMO, OUT, ROOT, call


@pytest.fixture
def session():
    with rocket_npu.Session(DEMO, device="sim") as opened:
        yield opened


def noise(session, seed=0):
    return np.random.default_rng(seed).integers(0, 256, session.inputs[0].shape, np.uint8)


def test_it_gives_what_the_command_line_gives(session):
    x = noise(session)
    assert np.array_equal(session.run(x), frameworks.rocket_run(DEMO, [x]))
    assert (session.outputs[0].shape, session.outputs[0].scale) == ((1, 10), 1 / 256)


def test_any_memory_order_and_a_missing_batch_are_taken(session):
    x = noise(session)
    for same in (np.asfortranarray(x), x[0], x[:, ::-1].copy()[:, ::-1]):
        assert np.array_equal(session.run(same), session.run(x))


def test_what_would_change_the_meaning_is_refused(session):
    x = noise(session)
    for inputs, message in (
        ([x.view(np.int8)], "is uint8, not int8"),
        ([x / 255], "is uint8, not float64"),
        ([x.astype(np.uint16)], "is uint8, not uint16"),
        ([x.transpose(0, 3, 1, 2)], "has shape"),
        ([x, x], r"takes 1 input\(s\), not 2"),
    ):
        with pytest.raises(ValueError, match=message):
            session.run(*inputs)
    session.close()
    with pytest.raises(rocket_npu.InputError, match="closed"):
        session.run(x)


def test_each_kind_of_error_has_its_class(tmp_path):
    unsupported = onnx_cases.build(tmp_path, lambda g, x: g("Optional", x))
    for kind, path, options in (
        (rocket_npu.InputError, tmp_path / "missing", {}),
        (rocket_npu.InputError, f"{DEMO}\0", {}),
        (rocket_npu.InputError, DEMO, {"core": 2}),
        (rocket_npu.InputError, DEMO, {"core": 2**32}),
        (rocket_npu.UnsupportedError, unsupported, {}),
        (rocket_npu.DeviceError, DEMO, {"device": "/no/node"}),
    ):
        with pytest.raises(kind):
            rocket_npu.Session(path, **{"device": "sim", **options})


def test_a_model_on_the_cpu_warns_and_bad_samples_are_refused(tmp_path):
    model, sample = onnx_cases.build(tmp_path, lambda g, x: x), onnx_cases.SAMPLE
    with pytest.warns(UserWarning, match="runs on the CPU"):
        rocket_npu.Model(model, device="sim")
    for samples, message in (
        ([], "one sample"),
        ([sample[0]], "has shape"),
        ([sample * np.nan], "finite"),
    ):
        with pytest.raises(rocket_npu.InputError, match=message):
            rocket_npu.Model(model, device="sim", calibrate=samples)


@pytest.mark.parametrize("shared", [True, False])
def test_threads_get_their_own_results(session, shared):
    def work(seed):
        mine = session if shared else rocket_npu.Session(session.model)
        return [mine.run(noise(session, seed))[0].tobytes() for _ in range(10)]

    alone = [work(seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == alone
    assert len({runs[0] for runs in alone}) == 4


def test_a_run_lets_go_of_the_gil(session):
    """With switching off, the other thread can get on only if a call lets go of the GIL."""
    x, go, ran = noise(session), threading.Event(), []
    thread = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread.start()
        go.set()
        assert not ran
        for _ in range(1000):
            if not ran:
                session.run(x)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        thread.join()


def test_a_child_forked_among_running_threads_gets_answers():
    environment = {"PYTHONPATH": str(OUT / "host/python")}
    call(sys.executable, ROOT / "tools/tests/forking.py", DEMO, env=environment)


def test_a_generator_may_refill_one_array(tmp_path):
    path = onnx_cases.build(tmp_path, lambda g, x: x)
    samples = [np.roll(onnx_cases.SAMPLE, n) * (1 - n / 20) for n in range(8)]

    def refilled(wrap):
        array = np.empty_like(samples[0])
        for sample in samples:
            array[:] = sample
            yield wrap(array)

    model = rocket_npu.Model(path, device="sim", calibrate=samples)
    expected = list(model.map(samples))
    for wrap in (lambda array: array, lambda array: (array,), memoryview):
        other = rocket_npu.Model(path, device="sim", calibrate=refilled(wrap))
        assert np.array_equal(list(other.map(refilled(wrap), depth=4)), expected)
    with pytest.raises(rocket_npu.InputError, match="too narrow"):
        rocket_npu.Session(model).run(np.full(samples[0].shape, 1e300))


def test_a_missing_library_is_named():
    environment = {"PYTHONPATH": str(OUT / "host/python"), "ROCKET_NPU_LIBRARY": "/no/library"}
    script = "import rocket_npu; rocket_npu.Session('m')"
    assert (
        "ROCKET_NPU_LIBRARY" in call(sys.executable, "-c", script, env=environment, status=1).stderr
    )


def test_a_matmul_takes_weights_as_they_lie():
    device, random = rocket_npu.Device("sim"), np.random.default_rng(1)
    w, x = random.integers(-128, 128, (2, 2, 40, 40), np.int8)
    for weights in (w, np.asfortranarray(w), w.swapaxes(1, 2), w[:, ::-1]):
        product = rocket_npu.Matmul(device, weights, max_rows=40, precision="int8")
        assert np.array_equal(product(x), x.astype(int) @ weights)
    with rocket_npu.Matmul(device, w[0] / 4, max_rows=3) as product:
        assert np.array_equal(product(x[0, 0] / 2), x[0, 0] / 8 @ w[0])
        assert product(np.zeros((0, 40))).shape == (0, 40)
        product.set_weights(w[1], scales=np.arange(40))
        assert np.array_equal(product(np.eye(3, 40)), w[1, :3] * np.arange(40))
        for rows, message in (
            (np.zeros((4, 40)), "up to 3 rows"),
            (np.zeros((1, 41)), "cannot be multiplied"),
            (np.zeros((1, 40), int), "floats or int8"),
            (1.0, "cannot be multiplied"),
        ):
            with pytest.raises(rocket_npu.InputError, match=message):
                product(rows)
    with pytest.raises(rocket_npu.InputError, match="closed"):
        product(np.zeros(40))
    with pytest.raises(rocket_npu.InputError, match="one of fp16, int8, int4"):
        rocket_npu.Matmul(device, w, max_rows=1, precision="bf16")
