# Ops for neural networks.
