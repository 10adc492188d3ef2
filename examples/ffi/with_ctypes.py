"""Calls running_sum.c through ctypes: `python with_ctypes.py ./librunning_sum.so`."""

import ctypes
import sys

import numpy as np

import tfbuf

library = ctypes.CDLL(sys.argv[1])
library.running_sum.argtypes = [ctypes.c_void_p]
library.running_sum.restype = ctypes.c_void_p

reference = tfbuf.asarray(np.array([1.0, 2.0, 3.0])).to_c(readonly=True)
sums = tfbuf.from_c(library.running_sum(reference), own=True)
print(sums.tolist(), "with", tfbuf.stats().copies, "copies")
