"""Protobuf messages written field by field, so that a test can make any bytes that it likes."""


def varint(value):
    value &= 2**64 - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, *parts):
    """A varint field for one integer, and otherwise a delimited one."""
    if len(parts) == 1 and isinstance(parts[0], int):
        return varint(8 * number) + varint(parts[0])
    content = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return varint(8 * number + 2) + varint(len(content)) + content


def tensor_proto(dtype, shape, *fields):
    return field(1, dtype) + field(2, *(field(2, field(1, n)) for n in shape)) + b"".join(fields)


def node(name, op, *inputs, **attrs):
    """Each attr is a serialised AttrValue."""
    entries = [field(5, field(1, key), field(2, value)) for key, value in attrs.items()]
    return field(3, field(1, name), field(2, op), *(field(3, text) for text in inputs), *entries)


def function_def(name, result, *nodes, dtype=1):
    """A function from `x` to `y`, which are float32 unless told."""
    x, y = (field(1, arg) + field(3, dtype) for arg in "xy")
    signature = field(1, field(1, name), field(2, x), field(3, y))
    return signature + b"".join(nodes) + field(4, field(1, "y"), field(2, result))


def mutations(data, rng, count):
    for _ in range(count):
        mutant = bytearray(data)
        for _ in range(rng.integers(1, 4)):
            at, other = rng.integers(len(mutant), size=2)
            replacements = [bytes([rng.integers(256)]), b"", b"\0", mutant[other : other + 8]]
            mutant[at : at + 1] = replacements[rng.integers(len(replacements))]
        yield bytes(mutant)
