"""The sound inputs that each target's mutants start from."""

import numpy as np

import tfbuf
from tests.core.graph import test_function_def as functions
from tests.graph.test_export_shapes import ACCEPTED
from tests.io.test_proto import ENCODINGS
from tests.support import checkpoints
from tests.support.function_defs import build_function_def
from tests.support.protos import field
from tfbuf.io._checkpoint_index import table


def tensor_proto(folder):
    written = [tfbuf.io.to_proto(array) for array in checkpoints.SAMPLE.values()]
    return written + [data for data, _ in ENCODINGS.values()]


def samples(folder):
    builders = [checkpoints.sample(order=order) for order in ("big", "little")]
    builders[-1].write(folder / "sample")
    return builders


def checkpoint_index(folder):
    builder = samples(folder)[-1]
    rows = sorted(builder.rows.items())
    return [
        bytes(table(rows)),
        checkpoints.table(checkpoints.block(rows[:4]), checkpoints.block(rows[4:])),
        checkpoints.table(checkpoints.snappy(builder.block()), compression=1),
    ]


def checkpoint_entries(folder):
    return [
        b"".join(field(1, key) + field(2, value) for key, value in builder.rows.items())
        for builder in samples(folder)
    ]


def checkpoint_data(folder):
    """Only strings have a structure to break."""
    texts = np.array([b"x" * length for length in (0, 1, 22, 23, 127, 128)], dtype=object)
    builder = checkpoints.Builder().add(b"few", texts[:3]).add(b"none", texts[:0])
    builder.add_sliced(b"sliced", texts.reshape(3, 2), [[(0, -1), (0, 1)], [(0, -1), (1, 1)]])
    builder.write(folder / "sample")
    return builder.shards


def function_def(folder):
    main, callees, _ = functions.sample()
    for number, callee in enumerate(callees):
        (folder / f"callee-{number}").write_bytes(callee)
    begin, end, step = ([(name, 0)] for name in ("begin", "end", "step"))
    nodes = [
        functions.constant("begin", np.int32([0, 1])),
        functions.constant("end", np.int32([2, 3])),
        functions.constant("step", np.int32([1, 1])),
        ("checked", "EnsureShape", ["x"], {"shape": (2, 3)}),
        ("part", "StridedSlice", [("checked", 0), *begin, *end, *step], {"begin_mask": 1}),
        ("turned", "Transpose", [("part", 0), *begin], None),
        ("narrow", "Cast", [("turned", 0)], {"DstT": tfbuf.float16}),
        ("total", "Sum", [("narrow", 0), *begin], {"keep_dims": True}),
    ]
    parameters = [("x", tfbuf.float32, None)]
    attrs = build_function_def("attrs", parameters, nodes, [("total", 0)], {"checked", "narrow"})
    outer = functions.caller("outer", "negated")
    return [main, attrs, outer + ACCEPTED["both"][0], *functions.REFUSED.values()]


SEEDS = {
    seeds.__name__: seeds
    for seeds in (tensor_proto, checkpoint_index, checkpoint_entries, checkpoint_data, function_def)
}
