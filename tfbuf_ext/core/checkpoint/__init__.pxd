# TensorFlow's checkpoints.
