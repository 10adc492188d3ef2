"""Nested lists, tuples and dicts, taken apart and put together again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from tfbuf_ext.errors import BadValue


def leaves(tree: Any, keep_none: bool = False) -> list[Any]:
    """In order. None is part of the structure, and not a leaf, unless `keep_none`."""
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, (list, tuple)):
        return [leaf for branch in tree for leaf in leaves(branch, keep_none)]
    return [] if tree is None and not keep_none else [tree]


def rebuild(tree: Any, new_leaves: Iterable[Any]) -> Any:
    """A tree like the given one, with other leaves."""
    return _rebuild(tree, iter(new_leaves))


def _rebuild(tree: Any, new_leaves: Iterator[Any]) -> Any:
    if isinstance(tree, dict):
        rebuilt = tree.copy()
        rebuilt.update((key, _rebuild(branch, new_leaves)) for key, branch in tree.items())
        return rebuilt
    if isinstance(tree, (list, tuple)):
        branches = [_rebuild(branch, new_leaves) for branch in tree]
        return type(tree)(*branches) if hasattr(tree, "_fields") else type(tree)(branches)
    return None if tree is None else next(new_leaves)


def matching_leaves(tree: Any, other: Any, what: str) -> list[Any]:
    """What `other` has where `tree` has each leaf, be that a leaf, a list of numbers or None."""
    if isinstance(tree, dict):
        if not isinstance(other, dict) or other.keys() != tree.keys():
            raise BadValue(f"{what} must be a dict with the keys {list(tree)}")
        tree, other = list(tree.values()), [other[key] for key in tree]
    if not isinstance(tree, (list, tuple)):
        return [] if tree is None else [other]
    if not isinstance(other, (list, tuple)) or len(other) != len(tree):
        raise BadValue(f"{what} must be a list or tuple of length {len(tree)}")
    pairs = zip(tree, other, strict=True)
    return [leaf for branch, match in pairs for leaf in matching_leaves(branch, match, what)]
