"""`GradientTape`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import product
from math import inf
from typing import Any, Literal
from weakref import ReferenceType, ref

from tfbuf.tape import cotangents
from tfbuf.tape.cotangents import conjugated, filled, is_inexact, own_zeros, value_of
from tfbuf.tape.variable import Variable
from tfbuf_ext.bindings.base.errors import BadState, BadType, BadValue, quoted
from tfbuf_ext.bindings.exchange.convert import as_tensor
from tfbuf_ext.bindings.exchange.literals import allocate
from tfbuf_ext.bindings.ops.dispatch import get_op
from tfbuf_ext.bindings.ops.views import broadcast, duplicate, reshaped, unshared
from tfbuf_ext.bindings.tape.backward import walk
from tfbuf_ext.bindings.tape.tape_block import Pause, TapeBlock
from tfbuf_ext.bindings.tensor import trees
from tfbuf_ext.bindings.tensor.recorders import unrecorded
from tfbuf_ext.bindings.tensor.sharing import alias, stamp_of
from tfbuf_ext.bindings.tensor.tensor import Tensor
from tfbuf_ext.bindings.tensor.tracing import current_tracer

Unconnected = Literal["none", "zero"]


def differentiable(value: object, role: str) -> Tensor:
    if not isinstance(value, Tensor):
        raise BadType(
            f"{role} must be a Tensor, not {type(value).__name__}: convert it with tfbuf.asarray "
            "before the tape records, and compute with the result"
        )
    if not is_inexact(value):
        raise BadType(f"{role} must have a floating or complex dtype, not {value.dtype}")
    return value


class GradientTape(TapeBlock):
    """Records the ops in a `with` block, so that their results can be differentiated afterwards.

    A tape records what is computed from variables, and from the tensors given to `watch`. For
    higher orders, call `gradient` inside the block of another tape.

    Args:
        persistent: Whether the tape can give more than one answer. If not, it frees what it
            recorded during the first call of `gradient` or `jacobian`.
        snapshot: Whether to copy the values that the gradient needs, where they might be
            overwritten. Pass False to save those copies, if nothing that the ops read will change
            before the gradient is computed.

    Examples:
        >>> x = tfbuf.asarray([1.0, 2.0])
        >>> with tfbuf.GradientTape() as tape:
        ...     tape.watch(x)
        ...     y = tfbuf.sum(x * x)
        >>> tape.gradient(y, x)
        Tensor([2., 4.], shape=(2,), dtype=float64)
    """

    def __init__(self, persistent: bool = False, snapshot: bool = True) -> None:
        super().__init__(snapshot)
        self._persistent = persistent
        # The slot that each watched tensor had then, which an in-place change does not move.
        self._watched: dict[int, tuple[ReferenceType[Tensor], int]] = {}

    def watch(self, tensor: Any) -> None:
        """Makes the tape record what is computed from a tensor from now on.

        Args:
            tensor: A tensor, or nested lists, tuples and dicts of them.

        Raises:
            TypeError: If a value is not a `Tensor` of a floating or complex dtype. Convert a NumPy
                array with `asarray` first, and compute with the result.

        Examples:
            >>> x, y = tfbuf.asarray(2.0), tfbuf.asarray(5.0)
            >>> with tfbuf.GradientTape() as tape:
            ...     tape.watch(x)
            ...     product = x * y
            >>> tape.gradient(product, [x, y])
            [Tensor(5., shape=(), dtype=float64), None]
        """
        self._check_unspent()
        self._check_same_trace("watch")
        for leaf in trees.leaves(tensor):
            slot = self._recording.watch(differentiable(leaf, "a watched value"))
            self._watched[id(leaf)] = (ref(leaf), slot)

    def stop_recording(self) -> AbstractContextManager[None]:
        """Returns a context manager within which this tape records nothing.

        What is computed there is a constant to this tape. Other tapes go on recording.

        Raises:
            RuntimeError: If the tape's own block is not open.

        Examples:
            >>> x = tfbuf.Variable(3.0)
            >>> with tfbuf.GradientTape() as tape:
            ...     with tape.stop_recording():
            ...         constant = x * x
            ...     y = constant * x
            >>> tape.gradient(y, x).item()
            9.0
        """
        if not self._is_open:
            raise BadState("the tape is not recording, so it cannot stop")
        self._check_same_trace("stop recording")
        return Pause(self)

    def reset(self) -> None:
        """Forgets all that was recorded and watched, so that the tape can be used afresh.

        Examples:
            >>> x = tfbuf.Variable(3.0)
            >>> with tfbuf.GradientTape() as tape:
            ...     square = x * x
            ...     tape.reset()
            ...     y = square + x
            >>> tape.gradient(y, x).item()
            1.0
        """
        self._check_same_trace("be reset")
        self._watched.clear()
        self._forget()

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: Unconnected = "none",
    ) -> Any:
        """Computes the gradient of the sum of all the elements of `target`.

        Args:
            target: A tensor that was computed in the tape's block, or nested lists, tuples and
                dicts of them.
            sources: The variables and tensors to differentiate by, which may be nested too.
            output_gradients: A weight for each element of the targets, nested like `target`. By
                default, all are 1.
            unconnected_gradients: What a source gets if the targets do not depend on it: "none" for
                None, or "zero" for zeros.

        Returns:
            A gradient for each source, in its shape and dtype, nested like `sources`.

        Raises:
            RuntimeError: If the tape is not persistent, and has given its answer already.
            TypeError: If a target or a source is not a floating or complex `Tensor`.
            ValueError: If a target was computed outside the block.

        Examples:
            >>> x = tfbuf.Variable([1.0, 2.0])
            >>> with tfbuf.GradientTape() as tape:
            ...     y = x * x
            >>> tape.gradient(y, {"x": x}, output_gradients=np.array([1.0, 10.0]))
            {'x': Tensor([ 2., 40.], shape=(2,), dtype=float64)}
        """
        zeros = _wants_zeros(unconnected_gradients)
        targets = [self._checked_target(leaf) for leaf in trees.leaves(target)]
        weights = [None] * len(targets)
        if output_gradients is not None:
            weights = _weights_for(target, output_gradients)
        flat_sources = [differentiable(leaf, "a source") for leaf in trees.leaves(sources)]
        seeds = list(map(seed_for, targets, weights))
        results = self._pull(targets, seeds, flat_sources, consume=not self._persistent)
        return trees.rebuild(sources, with_own_memory(results, flat_sources, (), zeros))

    def jacobian(
        self, target: Tensor, sources: Any, unconnected_gradients: Unconnected = "none"
    ) -> Any:
        """Computes the gradient of each element of `target`, with one backward pass for each.

        The arguments and the errors are those of `gradient`, except that `target` must be one real
        tensor.

        Returns:
            For each source, a tensor of shape `target.shape + source.shape`, nested like `sources`.

        Examples:
            >>> x = tfbuf.Variable([1.0, 2.0])
            >>> with tfbuf.GradientTape() as tape:
            ...     y = x * x[0]
            >>> tape.jacobian(y, x).tolist()
            [[2.0, 0.0], [2.0, 1.0]]
        """
        zeros = _wants_zeros(unconnected_gradients)
        target = self._checked_target(target)
        flat_sources = [differentiable(leaf, "a source") for leaf in trees.leaves(sources)]
        results = self._jacobians(target, flat_sources, consume=not self._persistent)
        return trees.rebuild(sources, with_own_memory(results, flat_sources, target.shape, zeros))

    def _check_same_trace(self, action: str) -> None:
        tracer = current_tracer()
        if tracer is not None and self._is_open:
            tracer.check_tape_inside(self._periods[-1][0], inf, action)

    def _watched_slot(self, tensor: Tensor) -> int | None:
        reference, slot = self._watched.get(id(tensor), (None, None))
        return slot if reference is not None and reference() is tensor else None

    def _checked_target(self, value: object) -> Tensor:
        self._check_unspent()
        target = differentiable(value, "the target")
        if isinstance(target, Variable):
            self._recording.watch(target)
            return target
        stamp = stamp_of(target)
        for opened, closed in reversed(self._periods):
            if opened < stamp < closed:
                if (tracer := current_tracer()) is not None:
                    tracer.check_tape_inside(opened, stamp, "differentiate")
                self._recording.check_current(target)
                return target
        if self._watched_slot(target) is None:
            raise BadValue(
                "the target was computed, or changed in place, outside the tape: compute it inside "
                "the `with` block"
            )
        return target

    def _pull(
        self,
        targets: Sequence[Tensor],
        seeds: Sequence[cotangents.Cotangent],
        sources: Sequence[Tensor],
        consume: bool,
    ) -> list[Tensor | None]:
        """The gradients, which may still be views, or share memory with each other."""
        slot_of = self._recording.slot_of
        starts = []
        for target, seed in zip(targets, seeds, strict=True):
            if (slot := slot_of(target)) is not None:
                starts.append((slot, seed))
        slots = []
        for source in sources:
            slot = self._watched_slot(source)
            slots.append(slot_of(source) if slot is None else slot)
        if consume:
            self._spend()
        results = walk(self._recording, starts, slots, cotangents, consume)
        return [None if result is None else conjugated(value_of(result)) for result in results]

    def _jacobians(
        self, target: Tensor, sources: Sequence[Tensor], consume: bool
    ) -> list[Tensor | None]:
        if target.dtype._kind == "complex":
            raise BadType("a Jacobian needs a real target: take real() and imag() one at a time")
        if consume:
            self._spend()
        # `product` lists each range, and an empty target can have an axis of any length.
        indices = product(*map(range, target.shape)) if target.size else ()
        try:
            rows = [
                self._pull([target], [_one_element(target, index)], sources, consume=False)
                for index in indices
            ]
        finally:
            if consume:
                self._recording.clear()
        results: list[Tensor | None] = []
        for position, source in enumerate(sources):
            shape = target.shape + source.shape
            column = [row[position] for row in rows]
            if not column:
                results.append(allocate(shape, source.dtype))
            elif column[0] is None:
                results.append(None)
            else:
                results.append(reshaped(get_op("Pack")(*column), shape))
        return results


def _wants_zeros(choice: object) -> bool:
    # TensorFlow's enum has these values too.
    choice = getattr(choice, "value", choice)
    if choice not in ("none", "zero"):
        raise BadValue(f'unconnected_gradients must be "none" or "zero", not {quoted(choice)}')
    return choice == "zero"


def _weights_for(target: Any, given: Any) -> list[Any]:
    # As in TensorFlow, the weight of a lone target may come in a list.
    if isinstance(target, Tensor) and isinstance(given, (list, tuple)) and len(given) == 1:
        only = given[0]
        if only is None or as_tensor(only).shape == target.shape:
            return [only]
    return trees.matching_leaves(target, given, "output_gradients")


def _one_element(target: Tensor, index: tuple[int, ...]) -> cotangents.Masked:
    """Masked, so that an infinite slope in one row does not put NaN in the others."""
    with unrecorded():
        weights = own_zeros(target.shape, target.dtype)
        weights[index] = 1
    return weights, weights != 0


def seed_for(target: Tensor, weight: Any) -> Tensor:
    if weight is None:
        return filled(1, target.shape, target.dtype)
    seed = alias(as_tensor(weight))
    if seed.dtype._kind == "complex" and target.dtype._kind != "complex":
        raise BadType(f"the output gradient is {seed.dtype}, but the target is {target.dtype}")
    if seed.shape != target.shape:
        if seed.ndim != 0:
            raise BadValue(
                f"the output gradient has shape {seed.shape}, but the target has {target.shape}"
            )
        seed = broadcast(seed, target.shape)
    return conjugated(seed.astype(target.dtype, copy=False))


def with_own_memory(
    results: list[Tensor | None], sources: Sequence[Tensor], leading: tuple[int, ...], zeros: bool
) -> list[Tensor | None]:
    """Gives each gradient memory of its own, so that changing one in place changes nothing else."""
    seen = set()
    for position, result in enumerate(results):
        if result is not None:
            results[position] = duplicate(result) if id(result) in seen else unshared(result)
            seen.add(id(results[position]))
        elif zeros:
            source = sources[position]
            results[position] = own_zeros(leading + source.shape, source.dtype)
    return results
