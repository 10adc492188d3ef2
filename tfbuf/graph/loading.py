"""Running a serialised FunctionDef."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from tfbuf._typing import TensorLike
from tfbuf.graph.graphs import LOADED
from tfbuf.tape.registry import define_gradient
from tfbuf_ext.bindings.base.errors import BadType, NotFoundError, with_builtin
from tfbuf_ext.bindings.graph.cached_calls import run_program
from tfbuf_ext.bindings.graph.function_def import load_function_def
from tfbuf_ext.bindings.graph.program import Program
from tfbuf_ext.bindings.ops.dispatch import define_op
from tfbuf_ext.bindings.tensor.tensor import Tensor


class LoadedFunction:
    """What `tfbuf.load_function` returns."""

    def __init__(self, data: bytes, library: Sequence[bytes]) -> None:
        if isinstance(library, bytes) or not isinstance(library, Iterable):
            raise BadType(f"`library` must be a list of FunctionDefs, not {type(library).__name__}")
        library = list(library)
        for item in (data, *library):
            if not isinstance(item, bytes):
                raise BadType(
                    f"a FunctionDef must be serialised as bytes, not {type(item).__name__}"
                )
        self._program = load_function_def(data, library)

    def __call__(self, *args: TensorLike) -> Any:
        return _LOADED(*args, program=self._program)


def _run(*inputs: Tensor, program: Program) -> tuple[Tensor, ...]:
    return tuple(run_program(program, list(inputs)))


def _refuse_gradient(g: Any) -> NoReturn:
    raise with_builtin(NotFoundError, LookupError)(
        "a function from tfbuf.load_function has no gradient: export its gradient too and join "
        "the two with tfbuf.custom_gradient, or pass its inputs through tfbuf.stop_gradient"
    )


_LOADED = define_op(LOADED, _run, runs_numpy=False)
define_gradient(_LOADED, joint=_refuse_gradient)
