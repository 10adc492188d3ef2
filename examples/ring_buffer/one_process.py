"""Reads 1080p frames from the ring in camera.cpp: `python one_process.py ./libcamera.so`."""

import ctypes
import sys

import tfbuf

SLOTS = 4

library = ctypes.CDLL(sys.argv[1])
library.camera_open.argtypes = [ctypes.c_size_t]
library.camera_open.restype = ctypes.c_void_p
library.camera_next.argtypes = [ctypes.c_void_p, ctypes.c_double]
library.camera_next.restype = ctypes.c_void_p
library.camera_close.argtypes = [ctypes.c_void_p]


def next_frame(camera):
    handle = library.camera_next(camera, 30.0)
    if handle is None:
        raise TimeoutError("no frame came: is every slot still in use?")
    return tfbuf.from_c(handle, own=True).numpy()


camera = library.camera_open(SLOTS)
if camera is None:
    raise MemoryError("no room for the ring")

# This crop holds the first frame's slot, so the ring goes on with the other three.
corner = next_frame(camera)[:16, :16]
addresses = {corner.ctypes.data}
for number in range(1, 60):
    frame = next_frame(camera)
    assert frame[-1, -1, -1] == number
    addresses.add(frame.ctypes.data)
library.camera_close(camera)

print(f"shape {frame.shape}, strides {frame.strides}")
print(f"60 frames through {len(addresses)} slots, with {tfbuf.stats().copies} copies")
print(f"the crop still shows frame {corner.max()}")
