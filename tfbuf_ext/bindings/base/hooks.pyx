"""The one way for the bindings to reach the Python layers above them."""


cdef class Hooks:
    """`tfbuf/__init__.py` fills this. The operators hold `Elementwise` objects."""


hooks = Hooks()


def install(**entries):
    for name, entry in entries.items():
        setattr(hooks, name, entry)
