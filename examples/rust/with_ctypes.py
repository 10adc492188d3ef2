"""Calls columns.rs on a strided matrix: `python with_ctypes.py ./libcolumns.so`."""

import ctypes
import sys

import numpy as np

import tfbuf

library = ctypes.CDLL(sys.argv[1])
library.column_sums.argtypes = [ctypes.c_void_p, ctypes.c_void_p]
library.column_sums.restype = ctypes.c_void_p

every_other_column = np.arange(12.0).reshape(3, 4)[:, ::2]
result = library.column_sums(tfbuf.asarray(every_other_column).to_handle(), None)
print(tfbuf.from_c(result, own=True).tolist(), "with", tfbuf.stats().copies, "copies")
