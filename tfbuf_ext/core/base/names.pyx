"""A table of names, with open addressing."""

from libc.stdint cimport uint8_t, uintptr_t
from libc.stdlib cimport free
from libc.string cimport memcmp

from tfbuf_ext.core.base.status cimport new_zeroed


cdef uint64_t hash_of(Name name) noexcept nogil:
    # The seed is where the loader put us, so that a file cannot be written to collide.
    cdef uint64_t mixed = <uintptr_t><void*>hash_of ^ (<uint64_t>name.scope << 32)
    cdef size_t index
    for index in range(name.length):
        mixed = (mixed ^ <uint8_t>name.text[index]) * 0x9E3779B97F4A7C15ULL
        mixed ^= mixed >> 32
    return mixed


cdef NameSlot* slot_for(const Names* names, Name name, uint64_t hash) noexcept nogil:
    cdef size_t index = hash
    cdef NameSlot* slot
    while True:
        slot = &names.slots[index & (names.capacity - 1)]
        if slot.name.text == NULL or (
            slot.hash == hash
            and slot.name.scope == name.scope
            and slot.name.length == name.length
            and memcmp(slot.name.text, name.text, name.length) == 0
        ):
            return slot
        index += 1


cdef int look_up_name(const Names* names, Name name) noexcept nogil:
    if names.count == 0:
        return -1
    cdef const NameSlot* slot = slot_for(names, name, hash_of(name))
    return -1 if slot.name.text == NULL else slot.number


cdef int grow(Names* names, TF_Status* status) noexcept nogil:
    cdef size_t capacity = max(2 * names.capacity, <size_t>16)
    cdef Names grown = Names(
        <NameSlot*>new_zeroed(capacity * sizeof(NameSlot), status), capacity, names.count
    )
    cdef size_t index
    if grown.slots == NULL:
        return -1
    for index in range(names.capacity):
        if names.slots[index].name.text != NULL:
            slot_for(&grown, names.slots[index].name, names.slots[index].hash)[0] = (
                names.slots[index]
            )
    free(names.slots)
    names[0] = grown
    return 0


cdef int add_name(Names* names, Name name, int number, TF_Status* status) noexcept nogil:
    if 2 * names.count >= names.capacity and grow(names, status) < 0:
        return -1
    cdef uint64_t hash = hash_of(name)
    cdef NameSlot* slot = slot_for(names, name, hash)
    if slot.name.text != NULL:
        return 0
    slot[0] = NameSlot(name, hash, number)
    names.count += 1
    return 1


cdef void clear_names(Names* names) noexcept nogil:
    free(names.slots)
    names[0] = Names(NULL, 0, 0)
