"""Tracing by example: the code runs on real tensors, and each op that it runs becomes a node."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, NoReturn, TypeVar

from tfbuf.graph.evaluator import Evaluator
from tfbuf.graph.examples import run_on_examples, zeros_of
from tfbuf.graph.graphs import LOADED, Attrs, Value
from tfbuf.graph.journal import UntracedBranch
from tfbuf.graph.shape_inputs import shape_inputs
from tfbuf.tape.variable import Variable
from tfbuf_ext.bindings.exchange.literals import int_vector
from tfbuf_ext.bindings.graph.call_hook import current_hook
from tfbuf_ext.bindings.graph.graph_builder import GraphBuilder, Type, contents
from tfbuf_ext.bindings.graph.symbols import Buffer, Scope, Symbol, View
from tfbuf_ext.bindings.graph.tracer_blocks import call_traced, untraced
from tfbuf_ext.bindings.ops.dispatch import Op
from tfbuf_ext.bindings.ops.views import broadcast, duplicate
from tfbuf_ext.bindings.tape.recording import Recording, active_tapes
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.refusals import described, refusal
from tfbuf_ext.bindings.tensor.sharing import is_exposed, is_fresh, is_same_view, viewed_among
from tfbuf_ext.bindings.tensor.tensor import Tensor, tick
from tfbuf_ext.bindings.tensor.tracing import current_tracer
from tfbuf_ext.bindings.tensor.writes import write

Result = TypeVar("Result")

# The results of these are literals, since all shapes are fixed.
_MEASURES = ("Shape", "Size", "Rank")
_KEEP_ORDER = ("Reshape", "Identity", "StopGradient", "ExpandDims", "Squeeze", "BroadcastTo")


class Tracer(GraphBuilder):
    """Collects the nodes of one function or branch.

    If a tape is recording around it, it keeps a tape of its own for good. It can then be opened
    again to trace a backward pass, whose nodes follow those that it has.
    """

    def __init__(self, name: str) -> None:
        self.scope = Scope(name)
        # A branch's constants count as those of its function.
        outer = current_tracer()
        self._home: Scope = self.scope if outer is None else outer._home
        self.tape = Recording(True) if active_tapes() else None
        # The input that gets the gradient for each of the tape's watched slots.
        self.watched: dict[int, Value] = {}
        # By id, the tensors from outside, each with the input that stands for it and its symbol.
        self.captured: dict[int, tuple[Tensor, Value, Symbol]] = {}
        # By the id of a buffer that NumPy shares: a constant that may still equal it.
        self._last_frozen: dict[int, Value] = {}
        # While it is open for a call, this has the values that the call really computes.
        self.evaluator: Evaluator | None = None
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

    @property
    def is_reopened(self) -> bool:
        return self._openings > 1

    # Building

    def zeros(self, kind: Type) -> Value:
        with untraced():
            return self.constant(broadcast(zeros_of(Type(kind.dtype, ())), kind.shape))

    def argument(self, like: Tensor, watch: bool) -> tuple[Tensor, Value]:
        """A new input. Its example is a copy, since a tape may keep that for long."""
        with untraced():
            example = duplicate(like)
        value = self.new_value(self.type_of(like))
        example._symbol = Symbol(self.scope, value, Buffer(False, "an argument"))
        if self.evaluator is not None:
            self.evaluator.given[value] = like
        if watch:
            self._watch(example, value)
        return example, value

    def tensor_for(self, value: Value) -> Tensor:
        """A traced tensor for a value that has no example."""
        with untraced():
            example = zeros_of(self.types[value])
        example._symbol = Symbol(self.scope, value, Buffer(False))
        return example

    def _watch(self, tensor: Tensor, value: Value) -> None:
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
        is_known = self._outer is not None and self._outer.symbol_of(tensor).is_known
        may_assign = isinstance(tensor, Variable)
        value = self.new_value(self.type_of(tensor))
        buffer = Buffer(is_known, None if may_assign else "a tensor that was made outside it")
        symbol = Symbol(self.scope, value, buffer)
        self.captured[id(tensor)] = (tensor, value, symbol)
        if self.tape is not None and any(tape.tracks(tensor) for tape in self.tape.enclosing):
            self._watch(tensor, value)
        return symbol

    def input_for(self, tensor: Tensor) -> Value:
        """The input for a tensor from outside, which perhaps only the other branch reads."""
        if id(tensor) not in self.captured:
            self._capture(tensor)
        return self.captured[id(tensor)][1]

    def _freeze(self, tensor: Tensor, buffer: Buffer) -> Value:
        if not is_exposed(tensor):
            return self.frozen(tensor)
        last = self._last_frozen.get(id(buffer))
        if last is None or contents(self.constants[last]) != contents(tensor):
            last = self._last_frozen[id(buffer)] = self.frozen(tensor)
        return last

    def value_of(self, tensor: Tensor) -> Value:
        return self._read(tensor, self.symbol_of(tensor))

    def _read(self, tensor: Tensor, symbol: Symbol) -> Value:
        buffer = symbol.buffer
        if buffer.is_known and is_exposed(tensor):
            return self._freeze(tensor, buffer)  # NumPy may have changed it since its last use
        return symbol.value if symbol.version == buffer.version else self._refreshed(symbol)

    def _refreshed(self, symbol: Symbol) -> Value:
        stale = []
        current = symbol
        while current.view is not None and current.version != current.buffer.version:
            stale.append((current, current.view))
            current = current.view.parent
        for current, view in reversed(stale):
            node = view.node
            inputs = list(node.inputs)
            inputs[view.position] = view.parent.value
            kinds = [self.types[value] for value in node.outputs]
            renewed = self.add_node(node.op, tuple(inputs), kinds, node.attrs)
            current.value = renewed.outputs[view.output]
            current.version = current.buffer.version
        return symbol.value

    def frozen_symbol(self, tensor: Tensor) -> Symbol:
        """For a value that a tape saves, which later writes leave alone."""
        symbol = self.symbol_of(tensor)
        buffer = Buffer(symbol.is_known, "a value that a tape has saved")
        return Symbol(self.scope, self._read(tensor, symbol), buffer)

    # What the bindings call

    def run(self, op: Op, inputs: tuple[Tensor, ...], attrs: Attrs | None) -> tuple[Tensor, ...]:
        name = op.name
        if name == "TfbufEmpty":  # a graph must not keep what happened to be in memory
            with untraced():
                return tuple([zeros_of(self.type_of(x)) for x in op.evaluate(inputs, attrs)])
        if op.forward is not None and not op.runs_numpy and name != LOADED:
            return op.evaluate(inputs, attrs)  # composed of other ops, which are traced
        symbols = list(map(self.symbol_of, inputs))
        for position in shape_inputs(name, inputs):
            if not symbols[position].is_known:
                raise refusal(
                    f"the shape of {name}'s result depends on a traced value "
                    f"({described(inputs[position])})",
                    "use tfbuf.where in place of a mask, and Python integers for shapes and axes",
                )
        has_effects = op.is_plugin or name == LOADED
        if has_effects and self.evaluator is not None:
            return self._run_users_op(self.evaluator, op, inputs, attrs, symbols)
        outputs = run_on_examples(op, inputs, attrs, symbols)
        if name == "IdentityN":
            for source, symbol, output in zip(inputs, symbols, outputs, strict=True):
                self._add("Identity", (source,), [symbol], None, (output,), False)
        elif name not in _MEASURES:
            self._add(name, inputs, symbols, attrs, outputs, has_effects)
        return outputs

    def _run_users_op(
        self,
        evaluator: Evaluator,
        op: Op,
        inputs: tuple[Tensor, ...],
        attrs: Attrs | None,
        symbols: list[Symbol],
    ) -> tuple[Tensor, ...]:
        """It may have effects, so it runs only if the call reaches it, and on its real inputs."""
        journal = evaluator.journal
        site = (evaluator.path, len(self.nodes), op.name, *map(self.type_of, inputs))
        if is_reached := evaluator.is_reached():
            actual = evaluator.values(list(map(self._read, inputs, symbols)))
            with untraced():
                run, watcher = partial(journal.run, op, actual, attrs), current_hook()
                outputs = run() if watcher is None else watcher.run_unheard(run)
            journal.result_types[site] = list(map(self.type_of, outputs))
        elif site in journal.result_types:
            with untraced():
                outputs = tuple(map(zeros_of, journal.result_types[site]))
        elif evaluator.may_give_up:
            evaluator.has_given_up = True
            raise UntracedBranch
        else:
            outputs = run_on_examples(op, inputs, attrs, symbols)
        self._add(op.name, inputs, symbols, attrs, outputs, True)
        if is_reached:
            evaluator.remember(self.nodes[-1].outputs, outputs)
        return outputs

    def record(
        self, op: Op, inputs: tuple[Tensor, ...], attrs: Attrs | None, outputs: tuple[Tensor, ...]
    ) -> None:
        """For the views and copies that the bindings make themselves."""
        symbols = list(map(self.symbol_of, inputs))
        if op.name == "TfbufCopy":
            buffer = Buffer(symbols[0].is_known, None, self._home)
            outputs[0]._symbol = Symbol(self.scope, self._read(inputs[0], symbols[0]), buffer)
        else:
            self._add(op.name, inputs, symbols, attrs, outputs, False)

    def _add(
        self,
        op: str,
        inputs: tuple[Tensor, ...],
        symbols: list[Symbol],
        attrs: Attrs | None,
        outputs: tuple[Tensor, ...],
        has_effects: bool,
    ) -> None:
        values = []
        is_known = not has_effects
        for index, symbol in enumerate(symbols):
            values.append(self._read(inputs[index], symbol))
            is_known &= symbol.is_known
        node = self.add_op(op, tuple(values), attrs, outputs, has_effects)
        for index, output in enumerate(outputs):
            position = viewed_among(output, inputs)
            view = None
            if position is None:
                buffer = Buffer(is_known, None, self._home)
            elif has_effects:  # which cannot be run again to renew the view
                buffer = Buffer(False, f"a view that {op} made")
            else:
                buffer = symbols[position].buffer
                view = View(symbols[position], node, position, index)
            output._symbol = Symbol(self.scope, node.outputs[index], buffer, view)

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
        if self.is_reopened and any(buffer is s.buffer for _, _, s in self.captured.values()):
            self.refuse_write("a Variable from within a gradient")
        with unrecorded():
            spread = source if source.shape == target.shape else broadcast(source, target.shape)
        value = self.value_of(spread)
        while symbol.view is not None:
            value = self._updated_parent(symbol.view, value)
            symbol = symbol.view.parent
        buffer.version += 1
        symbol.value, symbol.version = value, buffer.version
        buffer.is_known &= given.is_known
        if buffer.is_known:
            with untraced():
                write(target, source)
        return True

    def _updated_parent(self, view: View, value: Value) -> Value:
        """What the parent becomes when its view becomes `value`."""
        kind, node = self.types[view.parent.value], view.node
        if node.op == "TfbufIndex":
            inputs = (self._refreshed(view.parent), value)
            return self.add_node("TfbufNumpyReplace", inputs, [kind], node.attrs).outputs[0]
        if node.op in _KEEP_ORDER and prod(self.types[value].shape) == prod(kind.shape):
            op, argument = "Reshape", list(kind.shape)
        elif node.op == "Transpose" and node.inputs[1] in self.constants:
            with untraced():
                order = [axis % len(kind.shape) for axis in self.constants[node.inputs[1]].tolist()]
            op, argument = "Transpose", [order.index(axis) for axis in range(len(order))]
        else:
            self.refuse_write(f"a view that {node.op} made")
        return self.add_node(op, (value, self.frozen(int_vector(argument))), [kind]).outputs[0]

    def assigned_variables(self) -> list[Tensor]:
        return [tensor for tensor, _, symbol in self.captured.values() if symbol.buffer.version]
