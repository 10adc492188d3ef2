# What kernels share: walking tensors of any layout, and cutting work up for the pool.
