cdef tuple run_numpy(str name, object forward, tuple inputs, dict attrs)
