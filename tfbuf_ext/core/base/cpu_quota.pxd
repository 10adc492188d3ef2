from libc.stdint cimport int64_t

cdef extern nogil:
    # The CPUs' worth of time that a process's control groups allow it, rounded up. It is 0 if there
    # is no quota, or none can be read. The arguments are the paths of the process's `cgroup` and
    # `mountinfo` files in /proc.
    int64_t cpu_quota "tfbuf_cpu_quota"(const char* groups_path, const char* mounts_path) noexcept
