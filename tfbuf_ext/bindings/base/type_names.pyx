"""Changing the module that a compiled class reports, which Python itself does not allow."""

from cpython.object cimport PyTypeObject

cdef list full_names = []  # a class only borrows its name, so this list keeps each alive


def set_module_of_compiled_class(type cls not None, str module not None):
    cdef bytes full_name = f"{module}.{cls.__name__}".encode()
    full_names.append(full_name)
    (<PyTypeObject*>cls).tp_name = full_name
