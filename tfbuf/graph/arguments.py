"""One call's arguments, and running the user's function on tensors that stand for their arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

from tfbuf.graph.holdings import held_by
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.graph.cached_calls import SLOT, ArgumentAt, fill
from tfbuf_ext.bindings.graph.guards import is_plain, is_traced
from tfbuf_ext.bindings.graph.signatures import is_array, signature
from tfbuf_ext.bindings.tensor import trees
from tfbuf_ext.bindings.tensor.refusals import refusal
from tfbuf_ext.bindings.tensor.tensor import Tensor


class _Moved:
    """Among a container's new items, the one that it had under `key`."""

    def __init__(self, key: Any) -> None:
        self.key = key


class Template(NamedTuple):
    """What a call gives, with a `SLOT` for each tensor.

    The function is traced on copies of its arguments' lists, dicts and dataclasses. `changes` has
    the new items of each one that it changed, by its position among them.
    """

    result: Any
    changes: dict[int, dict[Any, Any]]


class Arguments:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any], is_method: bool) -> None:
        self.args, self.kwargs = args, kwargs
        self.tensors: list[Tensor] = []
        self.objects: list[Any] = []
        self.key = signature(args, kwargs, self.tensors, self.objects, is_method)

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {id(value): position for position, value in enumerate(self.objects)}

    def _is_object(self, value: object) -> bool:
        return id(value) in self._positions

    def leaves(self, tree: Any) -> list[Any]:
        return trees.leaves(tree, is_leaf=self._is_object)

    def run(
        self, function: Callable[..., Any], tensors: list[Tensor]
    ) -> tuple[list[Tensor], Template]:
        """Calls it with `tensors` for the arrays. Returns the tensors that it gave, apart."""
        given = iter(tensors)
        leaves = [
            next(given) if is_array(leaf) and not self._is_object(leaf) else leaf
            for leaf in self.leaves((self.args, self.kwargs))
        ]
        args, kwargs = trees.rebuild((self.args, self.kwargs), leaves, self._is_object)
        containers = list(self._containers((*args, *kwargs.values())))
        before = list(map(_items_of, containers))
        returned = function(*args, **kwargs)
        changes = {}
        for position, (container, old) in enumerate(zip(containers, before, strict=True)):
            new = _items_of(container)
            if list(new) != list(old) or any(new[key] is not old[key] for key in old):
                old_keys = {id(item): key for key, item in old.items() if not is_plain(item)}
                changes[position] = {
                    key: _Moved(old_keys[id(item)]) if id(item) in old_keys else item
                    for key, item in new.items()
                }
        results: list[Tensor] = []
        result = self._with_slots(returned, results, False)
        return results, Template(result, self._with_slots(changes, results, True))

    def _with_slots(self, tree: Any, results: list[Tensor], keeps_variables: bool) -> Any:
        leaves = self.leaves(tree)
        for position, leaf in enumerate(leaves):
            is_tensor = isinstance(leaf, Tensor)
            if self._is_object(leaf) and (keeps_variables or not is_tensor):
                leaves[position] = ArgumentAt(self._positions[id(leaf)])
            elif is_array(leaf) or (is_tensor and not keeps_variables):
                results.append(as_tensor(leaf))
                leaves[position] = SLOT
            elif not is_plain(leaf) and any(map(is_traced, held_by([leaf]))):
                raise refusal(
                    f"a traced function gives a {type(leaf).__name__} that holds a traced value",
                    "return tensors in lists, tuples, dicts or dataclasses",
                )
        return trees.rebuild(tree, leaves, self._is_object)

    def _containers(self, tree: Any) -> Iterator[Any]:
        """Those that can be changed."""
        inner = None if self._is_object(tree) else trees.branches(tree)
        if inner is not None:
            if not isinstance(tree, tuple):
                yield tree
            for branch in inner:
                yield from self._containers(branch)

    def finish(self, template: Template, results: list[Tensor]) -> Any:
        """Makes the function's changes to the caller's containers, and returns its result."""
        tensors = iter(results)
        result = fill(template.result, tensors, self.objects)
        if template.changes:
            changes = fill(template.changes, tensors, self.objects)
            containers = list(self._containers((*self.args, *self.kwargs.values())))
            counts = Counter(map(id, containers))
            if any(counts[id(containers[position])] > 1 for position in changes):
                raise refusal(
                    "a traced function changes a container that is among its arguments twice",
                    "it would see two, so pass it once",
                )
            for position, items in changes.items():
                _replace_items(containers[position], items)
        return result


def _items_of(container: Any) -> dict[Any, Any]:
    if isinstance(container, list):
        return dict(enumerate(container))
    return dict(container) if isinstance(container, dict) else trees.attributes(container)


def _replace_items(container: Any, items: dict[Any, Any]) -> None:
    old = _items_of(container)
    new = {key: old[item.key] if type(item) is _Moved else item for key, item in items.items()}
    if isinstance(container, list):
        container[:] = new.values()
    elif isinstance(container, dict):
        container.clear()
        for key, item in new.items():
            container[key] = item
    else:
        for name in old.keys() - new.keys():
            object.__delattr__(container, name)
        for name, item in new.items():
            object.__setattr__(container, name, item)
