from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, final

from tfbuf_ext.bindings.base.dtypes import DType
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.tensor.tensor import Tensor

_Attrs: TypeAlias = Mapping[str, Any] | None
_Instruction: TypeAlias = tuple[str, Op, Sequence[int], _Attrs]

@final
class Program:
    """An immutable list of steps. Any number of threads may run it at once."""

    def run(self, inputs: Sequence[Tensor], /) -> tuple[Tensor, ...]:
        """Runs the steps in order, without the GIL unless there are strings. No recorder sees it.

        The inputs may have any layout. Each result is writable and shares memory with nothing:
        one that would share it with an input, a constant or another result is copied. A kernel's
        error begins with `node 'NAME': `, and a Python op's exception gets that as a note.
        """

@final
class ProgramBuilder:
    """Adds steps in the order in which they will run. Values are the integers that it returns.

    It knows each value's dtype, and refuses a step that does not fit. `name` is for errors.
    """

    def input(self, dtype: DType) -> int:
        """The next argument of `Program.run`. It may be declared at any point."""
    def constant(self, tensor: Tensor) -> int:
        """Shares the tensor's memory and never writes it: pass a copy to freeze the value."""
    def op(
        self,
        name: str,
        op: Op,
        inputs: Sequence[int],
        attrs: _Attrs = None,
        dtypes: Sequence[DType] = (),
    ) -> tuple[int, ...]:
        """Any op. One with no native kernel takes the GIL, and needs its results' `dtypes`.

        It keeps `attrs`, which must not change.
        """
    def view(self, name: str, source: int, shape: Sequence[int], key: tuple[Any, ...]) -> int:
        """`source[key]`, for a source of this shape and the key of a `TfbufIndex`."""
    def cond(
        self, name: str, predicate: int, inputs: Sequence[int], if_true: Program, if_false: Program
    ) -> tuple[int, ...]:
        """Runs one branch on `inputs`, by a 0-d predicate. The branches' dtypes must agree.

        A result may be a view of an input.
        """
    def fused(
        self,
        shape: Sequence[int],
        inputs: Sequence[int],
        instructions: Sequence[_Instruction],
        outputs: Sequence[int],
    ) -> tuple[int, ...]:
        """Elementwise ops that pass `can_fuse`, run block by block. Every result has `shape`.

        The inputs must broadcast to it. An instruction is `(name, op, operands, attrs)`. Operands
        and `outputs` are local numbers: first the inputs from 0, then each instruction's result.
        The outputs must be distinct results of instructions. Registers are assigned here.
        """
    def release(self, values: Sequence[int], /) -> None:
        """These values die after the step that was added last, which may reuse their memory.

        Using one later is refused. A value that is never released lives until the run ends.
        """
    def finish(self, outputs: Sequence[int], /) -> Program:
        """The builder cannot be used afterwards."""

def can_fuse(op: Op, dtypes: Sequence[DType], attrs: _Attrs = None) -> bool:
    """Whether the op is one elementwise loop on inputs of these dtypes."""
