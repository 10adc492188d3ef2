"""A function's traces: how many are kept, and for how long."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from tfbuf.graph.anchors import anchor
from tfbuf.graph.holdings import held_by
from tfbuf.graph.verdicts import Attempt
from tfbuf_ext.bindings.graph.cached_calls import Variants
from tfbuf_ext.bindings.graph.guards import MISSING, Fetch, fetched

# For each signature, as for `self.training` being true and false.
MAX_VARIANTS = 8
_OWNED = "_tfbuf_traces"


class SignatureTraces(Variants):
    """All that is known of one signature."""

    def __init__(self) -> None:
        self.attempt: Attempt | None = None
        self.attempt_count = 0  # in a row
        # Whether a trace has been added since `hand_over_if_cyclic` last looked.
        self.is_new = False
        self.has_changing_sizes = False
        # The objects that the signature knows by their ids, or weak references to them.
        self.anchors: list[object] = []

    def add(self, trace: Any, function: object, objects: list[Any]) -> None:
        """An older trace stays if it was for other flags or numbers, which may well come back."""
        kept = [
            older
            for older in self.traces
            if (failing := older.guards.failing(function, objects))
            and older.settings.issuperset(failing)
        ]
        self.traces = (trace, *kept[: MAX_VARIANTS - 1])
        self.is_new = True

    def remove(self, trace: Any) -> None:
        self.traces = tuple([other for other in self.traces if other is not trace])

    def why_stale(self, function: object, objects: list[Any]) -> str | None:
        if self.attempt is not None:
            return self.attempt.cause
        for trace in self.traces[:1]:
            for position in trace.guards.failing(function, objects)[:1]:
                return f"{trace.labels[position]} changes; pass it as an array, or use a Variable"
        if self.has_changing_sizes:
            return "a size that depends on the data changes, and is needed; try tfbuf.where"
        return None

    def undisturbed_attempt(self, function: object, objects: list[Any]) -> Attempt | None:
        """The last trace, if it was not kept and nothing but itself has changed what it read."""
        attempt = self.attempt
        if (
            attempt is None
            or attempt.findings.guards.failing(function, objects) != attempt.findings.failing
        ):
            return None
        return attempt


def entry_for(
    cache: dict[Hashable, Any], key: Hashable, objects: list[Any], limit: int
) -> SignatureTraces:
    """A new one takes the place of the oldest, and goes when an object in its signature dies."""
    found: SignatureTraces | None = cache.get(key)
    if found is not None:
        return found
    entry = SignatureTraces()

    def forget(_: object) -> None:
        cache.pop(key, None)

    entry.anchors = [anchor(value, forget) for value in objects]
    kept: SignatureTraces = cache.setdefault(key, entry)  # or another thread's
    _trim(cache, limit)
    return kept


def _trim(cache: dict[Hashable, Any], limit: int) -> None:
    if len(cache) > limit:
        for oldest in list(cache)[:-limit]:
            cache.pop(oldest, None)


class _Owned(dict[Hashable, SignatureTraces]):
    """The entries that an object keeps for itself. A pickle or a deep copy of it has none."""

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, ()


def hand_over_if_cyclic(
    function: Any, key: Hashable, entry: SignatureTraces, objects: list[Any], limit: int
) -> None:
    """A custom gradient's closure can hold a method's `self`, which the cache would then keep.

    Such an entry moves into that object, where the collector can free the two together.
    """
    entry.is_new = False
    held = set(map(id, held_by([trace.callee for trace in entry.traces]))) if objects else ()
    for owner in objects:
        if (
            id(owner) in held
            and not isinstance(owner, type)
            and fetched(owner, Fetch.NAMESPACE, None) is not MISSING
        ):
            if type(vars(owner).get(_OWNED)) is not _Owned:
                vars(owner)[_OWNED] = _Owned()
            function._cache.pop(key, None)
            entry.anchors = list(objects)
            vars(owner)[_OWNED][function, key] = entry
            _trim(vars(owner)[_OWNED], limit)
            return


def owned_entry(function: object, key: Hashable, objects: list[Any]) -> SignatureTraces | None:
    for owner in objects:
        owned = fetched(fetched(owner, Fetch.NAMESPACE, None), Fetch.ITEM, _OWNED)
        if type(owned) is _Owned and (function, key) in owned:
            entry: SignatureTraces = owned[function, key]
            return entry
    return None
