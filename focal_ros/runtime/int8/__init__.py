"""Vision transformers in 8-bit integers, on x86 CPUs.

CLIP's activations have outliers that move from token to token, so ranges fixed by calibration lose
accuracy, and would not survive a swapped normalisation set. Here every 128 values of a token get a
range of their own at run time, which OpenVINO and ONNX Runtime do not offer at this speed.
"""
