"""Calls running_sum.c through cffi: `python with_cffi.py ./librunning_sum.so`."""

import sys

import cffi
import numpy as np

import tfbuf

ffi = cffi.FFI()
ffi.cdef("typedef struct TF_Tensor TF_Tensor; TF_Tensor* running_sum(const TF_Tensor* input);")
library = ffi.dlopen(sys.argv[1])

# The address is borrowed from the reference, so keep that in a variable until the call returns.
reference = tfbuf.asarray(np.array([1.0, 2.0, 3.0])).to_c(readonly=True)
result = library.running_sum(ffi.cast("TF_Tensor*", reference.address))
sums = tfbuf.from_c(int(ffi.cast("uintptr_t", result)), own=True)
print(sums.tolist(), "with", tfbuf.stats().copies, "copies")
