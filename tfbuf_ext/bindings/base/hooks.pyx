"""The one way for the bindings to reach the Python code above them.

`native_hooks`, in tensor/tensor.pxd, is its counterpart for compiled code.
"""


cdef class Hooks:
    """`tfbuf/__init__.py` fills this. The operators hold `Elementwise` objects."""


hooks = Hooks()


def install(**entries):
    for name, entry in entries.items():
        setattr(hooks, name, entry)
