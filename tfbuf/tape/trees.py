"""Nested lists, tuples, dicts and dataclasses, taken apart and put together again."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from tfbuf_ext.errors import BadValue
from tfbuf_ext.tensor import Tensor

MAX_DEPTH = 200
# Containers that share their branches can stand for more than any memory holds.
MAX_ITEMS = 1 << 20

IsLeaf: TypeAlias = Callable[[Any], bool] | None


def too_deep() -> Exception:
    return BadValue(
        f"lists, tuples, dicts or dataclasses are nested too deeply (over {MAX_DEPTH} levels), or "
        "hold themselves"
    )


def too_many() -> Exception:
    return BadValue(
        f"nested lists, tuples, dicts or dataclasses hold over {MAX_ITEMS} items: make numbers "
        "into an array with tfbuf.asarray"
    )


def is_dataclass_instance(value: object) -> bool:
    return hasattr(type(value), "__dataclass_fields__")


def attributes(instance: Any) -> dict[str, Any]:
    """A dataclass's fields, and whatever else it has set, as in `__post_init__`."""
    found = dict(getattr(instance, "__dict__", ()))
    if hasattr(instance, "__slots__"):
        state = object.__getstate__(instance)
        found.update(state[1] if isinstance(state, tuple) else ())
    return found


def with_attributes(instance: Any, values: Iterable[tuple[str, Any]]) -> Any:
    """Another of the same dataclass. Its `__init__` does not run, as it has done its work."""
    rebuilt = object.__new__(type(instance))
    for name, value in values:
        object.__setattr__(rebuilt, name, value)
    return rebuilt


def branches(tree: Any) -> Iterable[Any] | None:
    """What a container holds, in order, or None for a leaf."""
    if isinstance(tree, (list, tuple)):
        return tree
    if isinstance(tree, dict):
        return tree.values()
    return attributes(tree).values() if is_dataclass_instance(tree) else None


def leaves(tree: Any, keep_none: bool = False, is_leaf: IsLeaf = None) -> list[Any]:
    """In order. None is part of the structure, and not a leaf, unless `keep_none`."""
    if isinstance(tree, Tensor):
        return [tree]
    found = []
    unfinished = [iter((tree,))]
    count = 0
    while unfinished:
        for item in unfinished[-1]:
            count += 1
            inner = None if isinstance(item, Tensor) else branches(item)
            if inner is not None and not (is_leaf and is_leaf(item)):
                unfinished.append(iter(inner))
                break
            if item is not None or keep_none:
                found.append(item)
        else:
            unfinished.pop()
        if len(unfinished) > MAX_DEPTH:
            raise too_deep()
        if count > MAX_ITEMS:
            raise too_many()
    return found


def rebuild(tree: Any, new_leaves: Iterable[Any], is_leaf: IsLeaf = None) -> Any:
    """A tree like the given one, with other leaves. `leaves` must have accepted the tree."""
    return _rebuild(tree, iter(new_leaves), is_leaf)


def _rebuild(tree: Any, new_leaves: Iterator[Any], is_leaf: IsLeaf) -> Any:
    inner = None if isinstance(tree, Tensor) else branches(tree)
    if inner is None or (is_leaf and is_leaf(tree)):
        return None if tree is None else next(new_leaves)
    rebuilt = [_rebuild(branch, new_leaves, is_leaf) for branch in inner]
    if isinstance(tree, (list, tuple)):
        return type(tree)(*rebuilt) if hasattr(tree, "_fields") else type(tree)(rebuilt)
    if isinstance(tree, dict):
        copied = tree.copy()
        copied.update(zip(tree, rebuilt, strict=True))
        return copied
    return with_attributes(tree, zip(attributes(tree), rebuilt, strict=True))


def matching_leaves(tree: Any, other: Any, what: str) -> list[Any]:
    """What `other` has where `tree` has each leaf, be that a leaf, a list of numbers or None."""
    leaves(tree)  # for its limits
    return _matching_leaves(tree, other, what)


def _matching_leaves(tree: Any, other: Any, what: str) -> list[Any]:
    if is_dataclass_instance(tree):
        if type(other) is not type(tree):
            raise BadValue(f"{what} must be a {type(tree).__name__}")
        tree, other = attributes(tree), attributes(other)
    if isinstance(tree, dict):
        if not isinstance(other, dict) or other.keys() != tree.keys():
            raise BadValue(f"{what} must be a dict with the keys {list(tree)}")
        tree, other = list(tree.values()), [other[key] for key in tree]
    if not isinstance(tree, (list, tuple)):
        return [] if tree is None else [other]
    if not isinstance(other, (list, tuple)) or len(other) != len(tree):
        raise BadValue(f"{what} must be a list or tuple of length {len(tree)}")
    pairs = zip(tree, other, strict=True)
    return [leaf for branch, match in pairs for leaf in _matching_leaves(branch, match, what)]
