import numpy as np

from tests.support.op_rows import Row

DTYPES = ("float64", "complex128", "float32", "complex64", "int16")
NORMS = ("backward", "ortho", "forward")
ROUNDED = {"ulps": 32, "floor": 16, "signed_zeros": False}


def signal(draw):
    return draw.array(DTYPES, special=False, min_dims=1, min_side=1)


def one_axis(name):
    def arguments(draw):
        x = signal(draw)
        return x, draw.choice([None, 4, 7, 1]), draw.axis(x.ndim), draw.choice(NORMS)

    def call(xp, x, n, axis, norm):
        return getattr(xp.fft, name)(x, n=n, axis=axis, norm=norm)

    return Row(f"fft.{name}", call, arguments, **ROUNDED)


def several_axes(name):
    def arguments(draw):
        x = signal(draw)
        axes = draw.order(x.ndim)[: draw.integer(1, x.ndim)]
        lengths = tuple(draw.choice([3, 6, -1]) for _ in axes)
        return x, *draw.choice([(lengths, axes), (None, axes), (None, None)]), draw.choice(NORMS)

    def call(xp, x, lengths, axes, norm):
        return getattr(xp.fft, name)(x, s=lengths, axes=axes, norm=norm)

    return Row(f"fft.{name}", call, arguments, **ROUNDED)


def shift(name):
    def arguments(draw):
        x = draw.array(min_dims=1)
        return x, draw.choice([None, draw.axis(x.ndim), draw.order(x.ndim)[:2]])

    return Row(f"fft.{name}", lambda xp, x, axes: getattr(xp.fft, name)(x, axes=axes), arguments)


def frequencies(name):
    return Row(
        f"fft.{name}",
        lambda xp, n, d, dtype: getattr(xp.fft, name)(n, d=d, dtype=dtype),
        lambda draw: (
            draw.integer(1, 9),
            draw.choice([1.0, 0.1, 3]),
            draw.choice([None, np.dtype("float32")]),
        ),
        numpy=lambda n, d, dtype: getattr(np.fft, name)(n, d).astype(dtype),
    )


ROWS = [
    *map(one_axis, ["fft", "ifft", "rfft", "irfft", "hfft", "ihfft"]),
    *map(several_axes, ["fftn", "ifftn", "rfftn", "irfftn"]),
    *map(shift, ["fftshift", "ifftshift"]),
    *map(frequencies, ["fftfreq", "rfftfreq"]),
]
