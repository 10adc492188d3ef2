"""Nested lists, tuples, dicts and dataclasses, taken apart and put together again."""

from tfbuf_ext.bindings.tensor.tensor cimport Tensor

from tfbuf_ext.bindings.base.errors import BadValue, quoted


cdef object too_deep():
    return BadValue(
        "lists, tuples, dicts or dataclasses are nested too deeply (over "
        f"{<int>MAX_DEPTH} levels), or hold themselves"
    )


cdef object too_many():
    return BadValue(
        f"nested lists, tuples, dicts or dataclasses hold over {<int>MAX_ITEMS} items: make "
        "numbers into an array with tfbuf.asarray"
    )


cpdef bint is_dataclass_instance(object value) except -1:
    if value is None or isinstance(value, (Tensor, int, float, str)):
        return False
    return hasattr(type(value), "__dataclass_fields__")


cpdef dict attributes(object instance):
    """A dataclass's fields, and whatever else it has set, as in `__post_init__`."""
    cdef dict found = dict(getattr(instance, "__dict__", ()))
    if hasattr(instance, "__slots__"):
        state = object.__getstate__(instance)
        found.update(state[1] if isinstance(state, tuple) else ())
    return found


cdef object with_attributes(object instance, object values):
    """Another of the same dataclass. Its `__init__` does not run, as it has done its work."""
    rebuilt = object.__new__(type(instance))
    for name, value in values:
        object.__setattr__(rebuilt, name, value)
    return rebuilt


cpdef object branches(object tree):
    """What a container holds, in order, or None for a leaf."""
    if isinstance(tree, (list, tuple)):
        return tree
    if isinstance(tree, dict):
        return tree.values()
    return attributes(tree).values() if is_dataclass_instance(tree) else None


cpdef list leaves(object tree, bint keep_none=False, object is_leaf=None):
    """In order. None is part of the structure, and not a leaf, unless `keep_none`."""
    cdef list found = []
    add_leaves(tree, found, keep_none, is_leaf, 0, 0)
    return found


cdef Py_ssize_t add_leaves(
    object tree, list found, bint keep_none, object is_leaf, int depth, Py_ssize_t count
) except -1:
    """Returns `count`, with the items that it has visited added."""
    if depth > MAX_DEPTH:
        raise too_deep()
    if count > MAX_ITEMS:
        raise too_many()
    inner = branches(tree)
    if inner is not None and not (is_leaf is not None and is_leaf(tree)):
        for branch in inner:
            count = add_leaves(branch, found, keep_none, is_leaf, depth + 1, count)
    elif tree is not None or keep_none:
        found.append(tree)
    return count + 1


def rebuild(tree, new_leaves, is_leaf=None):
    """A tree like the given one, with other leaves."""
    return rebuilt(tree, iter(new_leaves), is_leaf, 0)


cdef object rebuilt(object tree, object new_leaves, object is_leaf, int depth):
    inner = branches(tree)
    if inner is None or (is_leaf is not None and is_leaf(tree)):
        return None if tree is None else next(new_leaves)
    if depth > MAX_DEPTH:
        raise too_deep()
    cdef list items = [rebuilt(branch, new_leaves, is_leaf, depth + 1) for branch in inner]
    if type(tree) is tuple:
        return tuple(items)
    if isinstance(tree, (list, tuple)):
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    if isinstance(tree, dict):
        copied = tree.copy()
        copied.update(zip(tree, items))
        return copied
    return with_attributes(tree, zip(attributes(tree), items))


def matching_leaves(tree, other, str what):
    """What `other` has where `tree` has each leaf, be that a leaf, a list of numbers or None."""
    leaves(tree)  # for its limits
    return matches(tree, other, what)


cdef list matches(object tree, object other, str what):
    if is_dataclass_instance(tree):
        if type(other) is not type(tree):
            raise BadValue(f"{what} must be a {type(tree).__name__}")
        tree, other = attributes(tree), attributes(other)
    if isinstance(tree, dict):
        if not isinstance(other, dict) or other.keys() != tree.keys():
            raise BadValue(f"{what} must be a dict with the keys {quoted(list(tree))}")
        tree, other = list(tree.values()), [other[key] for key in tree]
    if not isinstance(tree, (list, tuple)):
        return [] if tree is None else [other]
    if not isinstance(other, (list, tuple)) or len(other) != len(tree):
        raise BadValue(f"{what} must be a list or tuple of length {len(tree)}")
    return [leaf for branch, match in zip(tree, other) for leaf in matches(branch, match, what)]
