"""A container's CPU quota, from Linux's control groups, version 1 or 2.

A container sees all of its host's CPUs, but is paused whenever it has used up its quota of time. A
group is a folder, and is also bound by the quota of each folder above it.
"""

from libc.stdio cimport FILE, fclose, fopen, fscanf, getline, snprintf
from libc.stdlib cimport free
from libc.string cimport strcmp, strcspn, strlen, strncmp, strrchr, strstr

cdef extern from "<string.h>" nogil:
    char* strsep(char** rest, const char* separators) noexcept

cdef enum:
    PATH_BYTES = 4096

cdef struct Mount:
    char* root  # the group that is mounted
    char* folder  # where
    char* filesystem
    char* options


cdef inline int64_t tighter(int64_t first, int64_t second) noexcept nogil:
    """Of two quotas, where 0 stands for none."""
    return first if second == 0 or 0 < first < second else second


cdef int read_numbers(const char* folder, const char* name, long long* numbers) noexcept nogil:
    """Reads up to two from the start of a file, and returns how many."""
    cdef char path[PATH_BYTES]
    if snprintf(path, PATH_BYTES, "%s/%s", folder, name) >= PATH_BYTES:
        return 0
    cdef FILE* file = fopen(path, "re")
    if file == NULL:
        return 0
    cdef int count = fscanf(file, "%lld %lld", &numbers[0], &numbers[1])
    fclose(file)
    return max(count, 0)


cdef int64_t quota_of_group(const char* folder, bint is_version_2) noexcept nogil:
    """Where there is no quota, version 2 writes "max" and version 1 writes -1."""
    cdef long long numbers[3]  # microseconds of CPU time, and the period that they are for
    if is_version_2:
        if read_numbers(folder, "cpu.max", numbers) != 2:
            return 0
    elif (
        read_numbers(folder, "cpu.cfs_quota_us", numbers) != 1
        or read_numbers(folder, "cpu.cfs_period_us", numbers + 1) != 1
    ):
        return 0
    if numbers[0] <= 0 or numbers[1] <= 0:
        return 0
    return (numbers[0] - 1) // numbers[1] + 1


cdef int64_t quota_in_mount(
    const Mount* mount, const char* group, bint is_version_2
) noexcept nogil:
    """The tightest quota of the group and of those above it, as far up as the mount shows."""
    cdef size_t root_length = 0 if strcmp(mount.root, "/") == 0 else strlen(mount.root)
    if strncmp(group, mount.root, root_length) != 0:
        return 0
    cdef const char* below_root = group + root_length
    # A group outside the process's cgroup namespace is shown as "/../name".
    if below_root[0] not in (0, c"/") or strncmp(below_root, "/../", 4) == 0:
        return 0
    cdef char folder[PATH_BYTES]
    if snprintf(folder, PATH_BYTES, "%s%s", mount.folder, below_root) >= PATH_BYTES:
        return 0
    cdef int64_t quota = 0
    cdef char* last_slash
    while True:
        quota = tighter(quota, quota_of_group(folder, is_version_2))
        last_slash = strrchr(folder + strlen(mount.folder), c"/")
        if last_slash == NULL:
            return quota
        last_slash[0] = 0


cdef void unescape(char* path) noexcept nogil:
    """In place. `mountinfo` writes a space or a backslash as a backslash and three octal digits."""
    cdef const char* source = path
    while source[0] != 0:
        if source[0] == c"\\" and strlen(source) >= 4:
            path[0] = (source[1] - c"0") * 64 + (source[2] - c"0") * 8 + (source[3] - c"0")
            source += 4
        else:
            path[0] = source[0]
            source += 1
        path += 1
    path[0] = 0


cdef bint parse_mount(char* line, Mount* mount) noexcept nogil:
    """Cuts up "id parent device root folder ... - filesystem source options"."""
    cdef char* tail = strstr(line, " - ")
    if tail == NULL:
        return False
    tail[0] = 0
    tail += 3
    for _ in range(3):
        strsep(&line, " ")
    mount.root = strsep(&line, " ")
    mount.folder = strsep(&line, " ")
    mount.filesystem = strsep(&tail, " ")
    strsep(&tail, " ")
    mount.options = strsep(&tail, " \n")
    if mount.folder == NULL or mount.options == NULL:
        return False
    unescape(mount.root)
    unescape(mount.folder)
    return True


cdef bint lists_cpu(char* names) noexcept nogil:
    """Whether "cpu" is among names that commas separate. It cuts them up."""
    while names != NULL:
        if strcmp(strsep(&names, ","), "cpu") == 0:
            return True
    return False


cdef int64_t quota_in_any_mount(
    const char* mounts_path, const char* group, bint is_version_2
) noexcept nogil:
    cdef FILE* mounts = fopen(mounts_path, "re")
    if mounts == NULL:
        return 0
    cdef char* line = NULL
    cdef size_t capacity = 0
    cdef int64_t quota = 0
    cdef Mount mount
    cdef bint has_quotas
    while getline(&line, &capacity, mounts) > 0:
        if not parse_mount(line, &mount):
            continue
        if is_version_2:
            has_quotas = strcmp(mount.filesystem, "cgroup2") == 0
        else:
            has_quotas = strcmp(mount.filesystem, "cgroup") == 0 and lists_cpu(mount.options)
        if has_quotas:
            quota = tighter(quota, quota_in_mount(&mount, group, is_version_2))
    free(line)
    fclose(mounts)
    return quota


cdef int64_t cpu_quota(const char* groups_path, const char* mounts_path) noexcept nogil:
    cdef FILE* groups = fopen(groups_path, "re")
    if groups == NULL:
        return 0
    cdef char* line = NULL
    cdef size_t capacity = 0
    cdef int64_t quota = 0
    cdef char* group
    cdef char* controllers
    cdef bint is_version_2
    # Each line is "number:controllers:group". That of version 2 names no controllers.
    while getline(&line, &capacity, groups) > 0:
        line[strcspn(line, "\n")] = 0
        group = line
        strsep(&group, ":")
        controllers = strsep(&group, ":")
        if group == NULL:
            continue
        is_version_2 = controllers[0] == 0
        if is_version_2 or lists_cpu(controllers):
            quota = tighter(quota, quota_in_any_mount(mounts_path, group, is_version_2))
    free(line)
    fclose(groups)
    return quota
