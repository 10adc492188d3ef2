"""FunctionDefs from a list of nodes, written by tfbuf's own graph."""

from tfbuf_ext.bindings.graph.graph_builder import GraphBuilder
from tfbuf_ext.bindings.graph.value_types import Type
from tfbuf_ext.bindings.ops.dispatch import get_op


def build_function_def(name, parameters, nodes, outputs, effects=()):
    """A parameter is `(name, dtype, shape)`, and a node `(name, op, inputs, attrs)`.

    An input or output is a parameter's name, or a node's name and the index of its output.
    """
    graph = GraphBuilder(name)
    values = {label: graph.add_input(Type(*kind), label) for label, *kind in parameters}
    for label, op, inputs, attrs in nodes:
        inputs = [values[value] for value in inputs]
        results = graph.add_op(get_op(op), inputs, attrs, (), label in effects, label)
        values.update(((label, index), value) for index, value in enumerate(results))
    graph.set_outputs(values[value] for value in outputs)
    return graph.function_def()
