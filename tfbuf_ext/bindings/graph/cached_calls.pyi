from collections.abc import Hashable, Iterator, Sequence
from typing import Any, final

from tfbuf_ext.bindings.graph.guards import Guards
from tfbuf_ext.bindings.graph.plans import Plan
from tfbuf_ext.bindings.tensor.tensor import Tensor

SLOT: object

@final
class ArgumentAt:
    def __new__(cls, position: int) -> ArgumentAt: ...

@final
class PlannedCall:
    def __new__(
        cls, plan: Plan, captured: list[Tensor], assigned: tuple[Tensor, ...]
    ) -> PlannedCall: ...
    def call(self, tensors: list[Tensor], journal: Any = None) -> list[Tensor]: ...

class CachedTrace:
    guards: Guards
    compiled: PlannedCall | None
    template: Any

class Variants:
    traces: tuple[Any, ...]
    def find(self, function: object, objects: list[Any]) -> Any: ...

class CachedCalls:
    _fn: Any
    _is_method: bool
    @property
    def _cache(self) -> dict[Hashable, Any]: ...
    @property
    def _call_count(self) -> int: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any: ...

def fill(template: Any, tensors: Iterator[Tensor], objects: list[Any]) -> Any: ...
def check_apart(variables: tuple[Tensor, ...], others: Sequence[Tensor]) -> None: ...
def run_plan(plan: Plan, inputs: list[Tensor], journal: Any = None) -> list[Tensor]: ...
