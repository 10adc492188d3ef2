# The facts that an op's definition can state. Passes, plans and the tracer ask for these, and never
# test an op's name. "The input" is the one whose elements the result is made of.

cdef enum:
    # What sort of op it is.
    OP_STATEFUL = 1 << 0  # it has effects, so it runs even if nothing reads its results
    OP_PRIVATE = 1 << 1  # TensorFlow has no such op
    OP_FROM_USER = 1 << 2  # from a plugin or `register_op`, so nothing is assumed about it
    OP_FROM_PLUGIN = 1 << 3  # its kernels come from TF_RegisterKernelBuilder
    OP_UNTYPED = 1 << 4  # it has no specs, and only a graph that states its results' types runs it
    OP_IN_PYTHON = 1 << 5  # it reports to the profiler by itself
    OP_FUNCTION = 1 << 6  # it is the signature of a function
    OP_CONSTANT = 1 << 7  # a graph holds its value in place of a node
    OP_CALLS = 1 << 8  # it runs another graph
    OP_BRANCHES = 1 << 9  # it runs one of two graphs, by its first input

    # What it costs.
    OP_COSTLY = 1 << 10  # a gradient should keep its result, and not compute it again
    OP_GROWS = 1 << 11  # small inputs can ask for a large result

    # How its result relates to its inputs.
    OP_ELEMENTWISE = 1 << 12  # one function of the inputs' elements, once they are broadcast
    OP_SIZED_BY_VALUES = 1 << 13  # the values of some inputs decide the result's shape
    OP_MEASURES = 1 << 14  # it reads nothing of its input but the shape
    OP_VIEW = 1 << 15  # the result may share the input's memory
    OP_SLICES = 1 << 16  # the result is a view of a part of the input
    OP_KEEPS_ORDER = 1 << 17  # a result of the input's size has its elements, in row-major order
    OP_PASSES_THROUGH = 1 << 18  # the result is the input, whatever its shape
    OP_RESHAPES = 1 << 19  # the result has the shape that the second input gives
    OP_PERMUTES = 1 << 20  # the result has the axes that the second input lists
    OP_SPREADS = 1 << 21  # the result is the input, broadcast
    OP_CONVERTS = 1 << 22  # it does nothing if the result has the input's dtype
    OP_UPDATES_INPUT = 1 << 23  # it changes its first input in place, if nothing else needs that

    # Exact identities: they hold for NaN, infinities and both zeros.
    OP_COMMUTATIVE = 1 << 24  # f(x, y) is f(y, x)
    OP_INVOLUTION = 1 << 25  # f(f(x)) is x
    OP_IGNORES_ONE = 1 << 26  # f(x, 1) is x, unless it is complex
    OP_IGNORES_ZERO = 1 << 27  # f(x, 0.0) is x
    OP_IGNORES_MINUS_ZERO = 1 << 28  # f(x, -0.0) is x
    OP_SELECTS = 1 << 29  # f(true, x, y) is x, and f(false, x, y) is y
