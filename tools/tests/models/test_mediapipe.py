# SPDX-License-Identifier: MIT
"""MediaPipe's models, as they are published and under default settings, against LiteRT."""

import frameworks
import numpy as np
import pictures
import published
import pytest
import rocket_npu
from programs import rocket_json

pytestmark = pytest.mark.usefixtures("each_chip")

# Each has the value that black has in its input.
MODELS = {
    "face_detection/face_detection_short_range": -1,
    "face_detection/face_detection_full_range_sparse": -1,
    "face_landmark/face_landmark": 0,
    "palm_detection/palm_detection_lite": 0,
    "hand_landmark/hand_landmark_lite": 0,
    "pose_detection/pose_detection": -1,
    "pose_landmark/pose_landmark_full": 0,
    "selfie_segmentation/selfie_segmentation": 0,
}


@pytest.mark.parametrize("name", MODELS)
def test_it_agrees_and_runs_on_the_npu(corpus, name):
    path = published.from_wheel("mediapipe==0.10.14", f"mediapipe/modules/{name}.tflite")
    interpreter, black = frameworks.interpreter(path, "optimised"), MODELS[name]
    session = rocket_npu.Session(path)
    for picture in ("squat", "grace_hopper"):
        pixels = pictures.pixels(
            corpus / f"models/samples/{picture}.bmp", *session.inputs[0].shape[1:3]
        )
        x = np.float32(black + pixels / 255 * (1 - black))
        cosines = []
        for ours, theirs in zip(session.run(x), frameworks.invoke(interpreter, [x]), strict=True):
            assert ours.shape == theirs.shape
            cosines.append(np.vdot(ours, theirs) / np.linalg.norm(ours) / np.linalg.norm(theirs))
            assert cosines[-1] >= 0.9999
            # A cosine says nothing of a lone score, or of the size of the values.
            assert np.linalg.norm(ours - theirs) <= 0.015 * max(np.linalg.norm(theirs), 1)
        print(f"{name} {picture}: cosine {min(cosines):.6f}, NPU {session.model.npu_share:.1%}")
        # For the second picture, some of the pose landmarks' layers need float32.
        assert session.model.npu_share >= (0.8 if "pose_landmark" in name else 0.95)
    assert rocket_json("inspect", path)["submits"] <= 3
