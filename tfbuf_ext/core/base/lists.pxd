# Growable lists with typed items, so that `list.items[index]` needs no cast. Each kind of list is a
# struct with the members of IntList. All zero is an empty one.

from libc.stdlib cimport free

from tfbuf_ext.core.base.status cimport TF_Status

cdef struct IntList:
    int* items
    int count
    int capacity

cdef extern nogil:
    # Makes room for `needed` items. `items` is the address of the list's member, which may move.
    int grow_list "tfbuf_grow_list"(
        void* items, int* capacity, int needed, size_t item_size, TF_Status* status
    ) noexcept


cdef inline int push_int(IntList* ints, int item, TF_Status* status) noexcept nogil:
    if ints.count == ints.capacity:
        if grow_list(&ints.items, &ints.capacity, ints.count + 1, sizeof(int), status) < 0:
            return -1
    ints.items[ints.count] = item
    ints.count += 1
    return 0


cdef inline void clear_ints(IntList* ints) noexcept nogil:
    free(ints.items)
    ints[0] = IntList(NULL, 0, 0)
