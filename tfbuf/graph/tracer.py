"""Tracing by example: the code runs on real tensors, and each op that it runs becomes a node."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

from tfbuf.graph import users_ops, view_writes
from tfbuf.graph.evaluator import Evaluator
from tfbuf.graph.examples import (
    Attrs,
    is_sized_by_traced_values,
    run_on_examples,
    types_by_shape_function,
    zeros_of,
)
from tfbuf.graph.sizes import UnknownSizes, without_sizes
from tfbuf.ops.creation import EMPTY
from tfbuf.ops.indexing import INDEX
from tfbuf.ops.manipulation import COPY
from tfbuf.tape.variable import Variable
from tfbuf_ext.bindings.base.errors import Error
from tfbuf_ext.bindings.graph.call_hook import current_hook
from tfbuf_ext.bindings.graph.graph_builder import GraphBuilder, contents
from tfbuf_ext.bindings.graph.symbols import Buffer, Scope, Symbol, View
from tfbuf_ext.bindings.graph.tracer_blocks import call_traced, untraced
from tfbuf_ext.bindings.graph.value_types import Type, infer_types, type_of
from tfbuf_ext.bindings.ops.dispatch import Op, get_op
from tfbuf_ext.bindings.ops.views import broadcast, duplicate
from tfbuf_ext.bindings.tape.recording import Recording, active_tapes
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.refusals import described, refusal
from tfbuf_ext.bindings.tensor.sharing import is_exposed, is_fresh, is_same_view, viewed_among
from tfbuf_ext.bindings.tensor.tensor import Tensor, tick
from tfbuf_ext.bindings.tensor.tracing import current_tracer
from tfbuf_ext.bindings.tensor.writes import write

Result = TypeVar("Result")

_IDENTITY = get_op("Identity")


class Tracer:
    """Writes the graph of one function or branch.

    If a tape is recording around it, it keeps a tape of its own for good. It can then be opened
    again to trace a backward pass, whose nodes follow those that it has.
    """

    def __init__(self, name: str) -> None:
        self.graph = GraphBuilder(name)
        self.scope = Scope(name)
        # A branch's constants count as those of its function.
        outer = current_tracer()
        self._home: Scope = self.scope if outer is None else outer._home
        self.tape = Recording(True) if active_tapes() else None
        # The input that gets the gradient for each of the tape's watched slots.
        self.watched: dict[int, int] = {}
        # By id, the tensors from outside, each with the input that stands for it and its symbol.
        self.captured: dict[int, tuple[Tensor, int, Symbol]] = {}
        # By the id of a buffer that NumPy shares: a constant that may still equal it.
        self._last_frozen: dict[int, int] = {}
        # While it is open for a call, this has the values that the call really computes.
        self.evaluator: Evaluator | None = None
        self._unknown_sizes = UnknownSizes(self.graph, self.scope)
        self._openings = 0
        self._start = 0
        self._outer: Tracer | None = None

    def run_open(
        self, function: Callable[[], Result], evaluator: Evaluator | None = None
    ) -> Result:
        """Calls the function, and adds the ops that it runs to the graph."""
        self._openings += 1
        self._start = tick()
        self._outer, self.evaluator = current_tracer(), evaluator
        if self.tape is not None:
            self.tape.enclosing = active_tapes()
        try:
            return call_traced(self, function)
        finally:
            if self.tape is not None:
                self.tape.enclosing = []
            self._outer = self.evaluator = None

    # Building

    def zeros(self, kind: Type) -> int:
        with untraced():
            return self.graph.add_constant(broadcast(zeros_of(Type(kind.dtype, ())), kind.shape))

    def argument(self, like: Tensor, watch: bool) -> tuple[Tensor, int]:
        """A new input. Its example is a copy, since a tape may keep that for long."""
        with untraced():
            example = duplicate(like)
        value = self.graph.add_input(like)
        example._symbol = Symbol(self.scope, value, Buffer(False, "an argument"))
        if self.evaluator is not None:
            self.evaluator.given[value] = like
        if watch:
            self._watch(example, value)
        return example, value

    def tensor_for(self, value: int) -> Tensor:
        """A traced tensor for a value that has no example."""
        with untraced():
            example = zeros_of(self.graph.type_of(value))
        example._symbol = Symbol(self.scope, value, Buffer(False))
        return example

    def _watch(self, tensor: Tensor, value: int) -> None:
        # Two tensors with one identity share a slot, whose gradient must be handed out once.
        if self.tape is not None:
            self.watched.setdefault(self.tape.watch(tensor), value)

    # Finding a tensor's value

    def symbol_of(self, tensor: Tensor) -> Symbol:
        symbol: Symbol | None = tensor._symbol
        if symbol is not None and symbol.scope is self.scope:
            return symbol
        if id(tensor) in self.captured:
            return self.captured[id(tensor)][2]
        if symbol is not None and self._outer is None:
            symbol.check_outside(tensor)
        if symbol is None and self._is_literal(tensor):
            buffer = Buffer(True, None, self._home)
            tensor._symbol = symbol = Symbol(self.scope, self._freeze(tensor, buffer), buffer)
            return symbol
        return self._capture(tensor)

    def _is_literal(self, tensor: Tensor) -> bool:
        """Whether a tensor with no symbol was made by the traced code, from Python's values."""
        return is_fresh(tensor, self._start) and not isinstance(tensor, Variable)

    def _capture(self, tensor: Tensor) -> Symbol:
        is_known = False
        if self._outer is not None:
            outside = self._outer.symbol_of(tensor)
            self._outer.note_sizes_read(outside)  # this graph's input has the example's
            is_known = outside.is_known
        may_assign = isinstance(tensor, Variable)
        value = self.graph.add_input(tensor)
        buffer = Buffer(is_known, None if may_assign else "a tensor that was made outside it")
        symbol = Symbol(self.scope, value, buffer)
        self.captured[id(tensor)] = (tensor, value, symbol)
        if self.tape is not None and any(tape.tracks(tensor) for tape in self.tape.enclosing):
            self._watch(tensor, value)
        return symbol

    def input_for(self, tensor: Tensor) -> int:
        """The input for a tensor from outside, which perhaps only the other branch reads."""
        if id(tensor) not in self.captured:
            self._capture(tensor)
        return self.captured[id(tensor)][1]

    def _freeze(self, tensor: Tensor, buffer: Buffer) -> int:
        if not is_exposed(tensor):
            return self.graph.add_frozen(tensor)
        last = self._last_frozen.get(id(buffer))
        constant = None if last is None else self.graph.constant_of(last)
        if last is None or constant is None or contents(constant) != contents(tensor):
            last = self._last_frozen[id(buffer)] = self.graph.add_frozen(tensor)
        return last

    def value_of(self, tensor: Tensor) -> int:
        return self._read(tensor, self.symbol_of(tensor))

    def _read(self, tensor: Tensor, symbol: Symbol) -> int:
        buffer = symbol.buffer
        if buffer.is_known and is_exposed(tensor):
            return self._freeze(tensor, buffer)  # NumPy may have changed it since its last use
        return symbol.value if symbol.version == buffer.version else self._refreshed(symbol)

    def _refreshed(self, symbol: Symbol) -> int:
        stale = []
        current = symbol
        while current.view is not None and current.version != current.buffer.version:
            stale.append((current, current.view))
            current = current.view.parent
        for current, view in reversed(stale):
            node = self.graph.node(view.node)
            self._fix_sizes_of(node.outputs)
            inputs = list(node.inputs)
            inputs[view.position] = view.parent.value
            kinds = list(map(self.graph.type_of, node.outputs))
            current.value = self.graph.add_op(node.op, inputs, node.attrs, kinds)[view.output]
            current.version = current.buffer.version
        return symbol.value

    def frozen_symbol(self, tensor: Tensor) -> Symbol:
        """For a value that a tape saves, which later writes leave alone."""
        symbol = self.symbol_of(tensor)
        buffer = Buffer(symbol.is_known, "a value that a tape has saved")
        return Symbol(self.scope, self._read(tensor, symbol), buffer)

    # Sizes that depend on the data

    def has_sizes_from_data(self) -> bool:
        """Whether its examples, or those around it, may have other sizes in another call."""
        if self.scope.has_unknown_sizes or self.graph.has_fixed_sizes:
            return True
        return self._outer is not None and self._outer.has_sizes_from_data()

    def fix_sizes(self) -> None:
        self._unknown_sizes.fix()

    def note_sizes_read(self, symbol: Symbol) -> None:
        if symbol.scope is not self.scope:
            if self._outer is not None:
                self._outer.note_sizes_read(symbol)
        else:
            self._fix_sizes_of([symbol.value])

    def _fix_sizes_of(self, values: Sequence[int]) -> None:
        if self._unknown_sizes.affect(values):
            self.fix_sizes()

    # Ops

    def run(self, op: Op, inputs: tuple[Tensor, ...], attrs: Attrs | None) -> tuple[Tensor, ...]:
        try:
            return self._run(op, inputs, attrs)
        except Exception:
            self.fix_sizes()  # they may be the cause, and the traced code may catch the error
            raise

    def _run(self, op: Op, inputs: tuple[Tensor, ...], attrs: Attrs | None) -> tuple[Tensor, ...]:
        if op is EMPTY:  # a graph must not keep what happened to be in memory
            with untraced():
                return tuple([zeros_of(type_of(x)) for x in op.evaluate(inputs, attrs)])
        if op.forward is not None and not op.runs_numpy and not op.is_from_user:
            return op.evaluate(inputs, attrs)  # composed of other ops, which are traced
        symbols = list(map(self.symbol_of, inputs))
        if op.is_from_user:
            return self._run_users_op(op, inputs, attrs, symbols)
        if op.is_sized_by_values and is_sized_by_traced_values(op, inputs, attrs, symbols):
            return self._run_sized_by_data(op, inputs, attrs, symbols)
        outputs = run_on_examples(op, inputs, attrs, symbols)
        if op.passes_through and len(inputs) > 1:
            for source, symbol, output in zip(inputs, symbols, outputs, strict=True):
                self._add(_IDENTITY, (source,), [symbol], None, (output,))
        elif not op.measures or self._unknown_sizes.affect([symbols[0].value]):
            self._add(op, inputs, symbols, attrs, outputs)  # or else the result is a literal
        return outputs

    def _run_users_op(
        self, op: Op, inputs: tuple[Tensor, ...], attrs: Attrs | None, symbols: list[Symbol]
    ) -> tuple[Tensor, ...]:
        declared = types_by_shape_function(op, inputs, attrs, symbols)
        if declared is not None and any(kind.shape is None for kind in declared):
            declared = None
        evaluator = self.evaluator
        path = () if evaluator is None else evaluator.path
        site = (path, self.graph.node_count, op.name, *map(type_of, inputs))
        values = list(map(self._read, inputs, symbols))
        reached = evaluator if evaluator is not None and evaluator.is_reached() else None
        if reached is not None:
            outputs = users_ops.run_for_real(reached, site, op, values, attrs, declared)
        else:
            outputs = users_ops.examples_if_unreached(evaluator, site, op, inputs, attrs, declared)
        if self._unknown_sizes.affect(values):
            declared = list(map(without_sizes, outputs))
        results = self._add(op, inputs, symbols, attrs, outputs, declared)
        if reached is not None:
            reached.remember(results, outputs)
        return outputs

    def _run_sized_by_data(
        self, op: Op, inputs: tuple[Tensor, ...], attrs: Attrs | None, symbols: list[Symbol]
    ) -> tuple[Tensor, ...]:
        """Its examples must have the sizes that this call really gives."""
        evaluator = self.evaluator
        values = list(map(self._read, inputs, symbols))
        is_reached = evaluator is not None and evaluator.is_reached()
        operands = tuple(evaluator.values(values)) if evaluator and is_reached else inputs
        try:
            with untraced():
                outputs = op.evaluate(operands, attrs)
                if (position := viewed_among(outputs[0], operands)) is not None:
                    # A view must be one of the example, so that writes reach both.
                    operands = (*operands[:position], inputs[position], *operands[position + 1 :])
                    outputs = op.evaluate(operands, attrs)
        except Error:
            if evaluator is not None and not is_reached:
                evaluator.give_up_if_allowed()
            raise
        types = self._partial_types(op, inputs, symbols, attrs, outputs)
        self._add(op, inputs, symbols, attrs, outputs, types)
        return outputs

    def record(
        self, op: Op, inputs: tuple[Tensor, ...], attrs: Attrs | None, outputs: tuple[Tensor, ...]
    ) -> None:
        """For the views and copies that the bindings make themselves."""
        symbols = list(map(self.symbol_of, inputs))
        if op is COPY:
            buffer = Buffer(symbols[0].is_known, None, self._home)
            outputs[0]._symbol = Symbol(self.scope, self._read(inputs[0], symbols[0]), buffer)
            return
        if not (op is INDEX or op.permutes):  # the others' inputs may spell out sizes
            self.note_sizes_read(symbols[0])
        self._add(op, inputs, symbols, attrs, outputs)

    def _partial_types(
        self,
        op: Op,
        inputs: tuple[Tensor, ...],
        symbols: list[Symbol],
        attrs: Attrs | None,
        outputs: tuple[Tensor, ...],
    ) -> list[Type]:
        """What holds of the results at every call, where some size may differ from this one's."""
        if not op.has_shape_function:
            return list(map(without_sizes, outputs))
        pairs = zip(inputs, symbols, strict=True)
        operands = [x if s.is_known else self.graph.type_of(self._read(x, s)) for x, s in pairs]
        with untraced():
            return infer_types(op, operands, attrs)

    def _add(
        self,
        op: Op,
        inputs: tuple[Tensor, ...],
        symbols: list[Symbol],
        attrs: Attrs | None,
        outputs: tuple[Tensor, ...],
        types: Sequence[Type] | None = None,
    ) -> tuple[int, ...]:
        """`types` are given if the outputs' sizes may not follow from the inputs' shapes."""
        has_effects = op.is_from_user
        values = []
        is_known = not has_effects
        for index, symbol in enumerate(symbols):
            values.append(self._read(inputs[index], symbol))
            is_known &= symbol.is_known
        is_source = types is not None
        if not is_source and self.scope.has_unknown_sizes and self._unknown_sizes.affect(values):
            types = self._partial_types(op, inputs, symbols, attrs, outputs)
        node = self.graph.node_count
        results = self.graph.add_op(op, values, attrs, types or outputs, has_effects)
        if types:
            self._unknown_sizes.note_last_node(outputs, is_source)
            if self.tape is not None:  # its backward pass is traced with these sizes
                self.fix_sizes()
        for index, output in enumerate(outputs):
            position = viewed_among(output, inputs)
            view = None
            if position is None:
                buffer = Buffer(is_known, None, self._home)
            elif has_effects:  # which cannot be run again to renew the view
                buffer = Buffer(False, f"a view that {op.name} made")
            else:
                buffer = symbols[position].buffer
                buffer.is_known &= is_known  # traced values may have chosen the view
                view = View(symbols[position], node, position, index)
            output._symbol = Symbol(self.scope, results[index], buffer, view)
        return results

    # What the bindings ask

    def check_readable(self, tensor: Tensor) -> None:
        if tensor._symbol is None and self._is_literal(tensor):
            return
        if not self.symbol_of(tensor).is_known:
            raise refusal(
                f"a traced value ({described(tensor)}) has no data to read or export while "
                f"{self.scope.name} is being traced",
                "use tfbuf.cond or tfbuf.where to choose, and pass what must be known now as a "
                "Python value",
            )

    def check_tape_inside(self, opened: int, until: float, action: str) -> None:
        """Refuses a tape that was opened before a trace began, which it sees as one op."""
        if opened < self._start < until:
            raise refusal(
                f"a tape that was opened outside {self.scope.name} cannot {action} in it while it "
                "is being traced",
                "do that outside, open a tape inside, or use tfbuf.stop_gradient",
            )
        if self._outer is not None:
            self._outer.check_tape_inside(opened, until, action)

    def note_gradient_function(self, function: Callable[..., Any], is_registered: bool) -> None:
        watcher = current_hook()
        if watcher is not None:
            watcher.read_gradient(function, is_registered)

    def refuse_variable(self) -> NoReturn:
        raise refusal(
            f"a Variable cannot be made while {self.scope.name} is being traced",
            "it would be made once and not at each call, so make it beforehand",
        )

    def refuse_write(self, owner: str = "this tensor") -> NoReturn:
        raise refusal(
            f"{self.scope.name} cannot change {owner} in place while it is being traced",
            "write `x = x + y`, change a copy(), or use a Variable",
        )

    def write(self, target: Tensor, source: Tensor) -> bool:
        """Returns whether the target's value has changed.

        It touches no memory unless the examples are exact, so a Variable stays as it was.
        """
        symbol, given = self.symbol_of(target), self.symbol_of(source)
        buffer = symbol.buffer
        if buffer is given.buffer and is_same_view(target, source):
            return False
        if buffer.owner is not None:
            self.refuse_write(buffer.owner)
        if buffer.is_known and is_exposed(target):
            self.refuse_write("memory that another library shares")
        is_reopened = self._openings > 1
        if is_reopened and any(buffer is s.buffer for _, _, s in self.captured.values()):
            self.refuse_write("a Variable from within a gradient")
        with unrecorded():
            spread = source if source.shape == target.shape else broadcast(source, target.shape)
        value = self.value_of(spread)
        while symbol.view is not None:
            node = self.graph.node(symbol.view.node)
            self._fix_sizes_of(node.inputs)
            if not view_writes.can_undo(self.graph, node, value):
                self.refuse_write(f"a view that {node.op.name} made")
            symbol = symbol.view.parent
            value = view_writes.updated_parent(self.graph, node, self._refreshed(symbol), value)
        buffer.version += 1
        symbol.value, symbol.version = value, buffer.version
        buffer.is_known &= given.is_known
        if buffer.is_known:
            with untraced():
                write(target, source)
        return True

    def assigned_variables(self) -> list[Tensor]:
        return [tensor for tensor, _, symbol in self.captured.values() if symbol.buffer.version]
