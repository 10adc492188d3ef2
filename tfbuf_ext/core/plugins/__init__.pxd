# TensorFlow's C API for adding ops and kernels.
