# The built-in ops: their definitions, shape functions and kernels.
