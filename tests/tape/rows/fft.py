from tests.support.gradient_rows import Row, complex_, real

ONE_AXIS = {
    "plain": {},
    "cut": {"n": 3, "axis": 0, "norm": "ortho"},
    "padded": {"n": 10, "axis": 0, "norm": "forward"},
}
INPUTS = {
    "fft": complex_,
    "ifft": complex_,
    "rfft": real,
    "irfft": complex_,
    "hfft": complex_,
    "ihfft": real,
}


def row(name, label, x, **options):
    return Row(f"{name}-{label}", lambda xp, x: getattr(xp.fft, name)(x, **options), (x,), order=1)


ROWS = [
    *(
        row(name, label, make(4, 3), **options)
        for name, make in INPUTS.items()
        for label, options in ONE_AXIS.items()
    ),
    *(
        row(f"{name}n", "resized", INPUTS[name](2, 2, 3), s=(2, 3), axes=(2, 0))
        for name in ("fft", "ifft", "rfft", "irfft")
    ),
    row("fft", "of-real", real(4)),
    row("fftshift", "odd", real(3, 2)),
]
