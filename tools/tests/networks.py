# SPDX-License-Identifier: MIT
"""The names of the corpus's published networks."""

TFLITE = [
    "anomaly_autoencoder_int8",
    "deeplabv3_mnv2_dm05_uint8",
    "kws_ds_cnn_int8",
    "micro_speech_int8",
    "mobilenet_v1_0.25_128_uint8",
    "mobilenet_v1_1.0_224_embedding_uint8",
    "mobilenet_v2_1.0_224_int8",
    "mobilenet_v2_1.0_224_uint8",
    "movenet_lightning_int8",
    "person_detect_int8",
    "resnet8_cifar10_int8",
    "ssd_mobilenet_v1_coco_uint8",
    "ssd_slim_120x160_int8",
    "vww_mobilenet_96_int8",
]
