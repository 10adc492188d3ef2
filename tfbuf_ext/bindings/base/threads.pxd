cdef extern from "Python.h":
    unsigned long this_thread "PyThread_get_thread_ident"()
