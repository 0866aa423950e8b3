# SPDX-License-Identifier: MIT
"""A script that forks while other threads run the model that it is given."""

import faulthandler
import gc
import os
import sys
import threading

import numpy as np
import rocket_npu
from ai_edge_litert.interpreter import Interpreter, load_delegate

path = sys.argv[1]
session = rocket_npu.Session(path)
x = np.random.default_rng(1).integers(0, 256, session.inputs[0].shape, np.uint8)
device = rocket_npu.Device()
product = rocket_npu.Matmul(device, np.eye(64), max_rows=64)
delegate = load_delegate(rocket_npu.delegate_path())
idle, busy = (Interpreter(path, experimental_delegates=[delegate]) for _ in range(2))
frames = session.model.map([x] * 4)
next(frames)


def invoke(interpreter):
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
    interpreter.invoke()
    return interpreter.get_tensor(interpreter.get_output_details()[0]["index"])


def is_refused(action):
    try:
        action()
    except rocket_npu.InputError as error:
        return "before fork()" in str(error)
    return False


def repeat(action, expected):
    while not done.is_set():
        wrong.append(not np.array_equal(action(), expected))


def child():
    faulthandler.dump_traceback_later(60, exit=True)
    for one in (session, rocket_npu.Session(session.model), rocket_npu.Session(path)):
        assert np.array_equal(one.run(x), scores)
    assert np.array_equal(list(session.model.map([x])), [scores])
    assert np.array_equal(invoke(idle), delegated)
    assert is_refused(lambda: product(np.eye(64))) and is_refused(lambda: list(frames))
    assert np.array_equal(rocket_npu.Matmul(device, np.eye(2), max_rows=2)(np.eye(2)), np.eye(2))
    product.close()
    session.close()
    gc.collect()


scores, delegated, done, wrong = session.run(x), invoke(idle), threading.Event(), []
work = [
    (lambda: session.run(x), scores),
    (lambda: product(np.eye(64)), np.eye(64)),
    (lambda: invoke(busy), delegated),
]
threads = [threading.Thread(target=repeat, args=one, daemon=True) for one in work]
for thread in threads:
    thread.start()
for _ in range(5):
    if os.fork() == 0:
        try:
            child()
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
        os._exit(0)
    assert os.wait()[1] == 0
done.set()
for thread in threads:
    thread.join()
assert wrong and not any(wrong)
