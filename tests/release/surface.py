"""Lists the public surface as text. `python -m tests.release.surface` rewrites the pinned lists."""

import inspect
import re
import sysconfig
import tempfile
from pathlib import Path
from types import ModuleType

import tfbuf
from tests.support import native
from tfbuf._paths import library_dir
from tfbuf._profiling import Profile
from tfbuf._tracking import LiveStorage
from tfbuf.io._loading import TensorFile
from tfbuf_ext.bindings.exchange.foreign import ForeignLibrary, ForeignTensorRef

PINS = Path(__file__).with_name("pins")
HEADERS = sorted(Path(tfbuf.get_include(), "tfbuf").glob("*.h"))
LIBRARIES = [library_dir() / "libtfbuf.so", library_dir() / "libtfbuf_tf_names.so"]
LIBRARIES += [native.DROP_IN / "libtensorflow_framework.so.2"]
# Callers do not name these, or some versions of Python or Cython add them by themselves.
INCIDENTAL = {
    *("__annotate__", "__annotate_func__", "__buffer__", "__release_buffer__", "__class_getitem__"),
    *("__getnewargs__", "__replace__", "__reduce_cython__", "__setstate_cython__", "__hash__"),
    *("__new__", "__init__", "__del__", "__init_subclass__", "__repr__"),
}


def header_text():
    text = "".join(header.read_text() for header in HEADERS)
    return re.sub(r"/\*.*?\*/", "", text, flags=re.S)


def one_line(text):
    return " ".join(text.split()).replace("( ", "(")


def c_symbols():
    for library in LIBRARIES:
        for line in native.run("nm", "-D", "--defined-only", library).splitlines():
            _, kind, symbol = line.split()
            if kind != "A" and not symbol.endswith("@TFBUF_PRIVATE"):
                yield f"{library.name}: {symbol}"


def c_functions():
    pattern = r"^(?:TF_CAPI_EXPORT|static inline) ([^;{]+)"
    return map(one_line, re.findall(pattern, header_text(), re.M))


def members_of(body):
    """Each member's path and declaration, those of a nested union included."""
    nested = r"(?:union|struct) \{(.*?)\} (\w+);"
    for inner, name in re.findall(nested, body, re.S):
        yield from ((f"{name}.{member}", text) for member, text in members_of(inner))
    for text in re.sub(nested, "", body, flags=re.S).split(";")[:-1]:
        name = re.search(r"\(\*(\w+)\)|(\w+)(?:\[.*\])?$", one_line(text))
        yield name[1] or name[2], one_line(text)


def c_layouts():
    """What the compiler makes of each struct, enum and numeric macro."""
    text, rows = header_text(), []
    for body, name in re.findall(r"^typedef struct \w* ?\{(.*?)^\} (\w+);", text, re.M | re.S):
        rows.append((f"struct {name}: size", f"sizeof({name})"))
        rows.append((f"struct {name}: alignment", f"__alignof__({name})"))
        for member, declaration in members_of(body):
            rows.append((f"struct {name}: {declaration} at", f"offsetof({name}, {member})"))
    for tag, body in re.findall(r"\benum (\w*) ?\{(.*?)\}", text, re.S):
        names = re.findall(r"(?:^|,)\s*(\w+)", body)
        rows += [(one_line(f"enum {tag}") + f": {name} =", name) for name in names]
    numbers = re.findall(r"^#define (\w+) (?:[\d(]|TF_OFFSET_OF_END)", text, re.M)
    rows += [(f"macro {name} =", name) for name in numbers]
    program = '#include "tfbuf/python.h"\n#include "tfbuf/foreign.h"\nint main(void) {\n'
    program += "".join(f'printf("{label} %lld\\n", (long long){value});\n' for label, value in rows)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "layouts.c")
        source.write_text(program + "return 0;\n}\n")
        flags = [f"-I{tfbuf.get_include()}", f"-I{sysconfig.get_path('include')}"]
        return native.run(native.build(source, source.with_suffix(""), *flags)).splitlines()


def signature_of(function):
    """Without annotations, which no caller depends on and which print differently by version."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return ""
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return re.sub(r" at 0x\w+", "", str(inspect.Signature(bare)))


def is_ours(value):
    return isinstance(value, type) and value.__module__.startswith("tfbuf")


def result_classes(function):
    """The classes of ours that the return annotation names: users meet them without an import."""
    function = inspect.unwrap(function)
    annotation = str(getattr(function, "__annotations__", {}).get("return", ""))
    found = (getattr(function, "__globals__", {}).get(n) for n in re.findall(r"\w+", annotation))
    return filter(is_ours, found)


def class_members(cls):
    members = {}
    for base in filter(is_ours, reversed(cls.__mro__)):
        if base is tfbuf.Tensor and cls is not base:
            continue  # listed once, under its own name
        members |= dict.fromkeys(inspect.get_annotations(base)) | vars(base)
    for name, member in members.items():
        function = getattr(cls, name, None) if inspect.isroutine(member) else None
        is_special = name.startswith("__") and name not in INCIDENTAL and callable(function)
        if is_special and not name.startswith(("__array", "__dlpack")):
            yield name, None  # Python fixes its signature, and prints it differently by version
        elif is_special or not name.startswith("_"):
            yield name, function if callable(function) else member


def public_objects():
    """The path and value of each public name and member. A class of results is `<Name>`."""
    exported = set()
    # Results that no annotation leads to.
    results = [tfbuf.zeros(1).to_c(), tfbuf.Buffer(b"").to_c(), tfbuf.function(tfbuf.exp)]
    results.append(tfbuf.zeros(1).to_handle())
    results += [tfbuf.track_storages(), LiveStorage(0, None, ())]
    # No library is opened for its classes: TensorFlow cannot be imported after the drop-in.
    reached = {TensorFile, Profile, ForeignLibrary, ForeignTensorRef, *map(type, results)}

    def walk(path, value):
        if isinstance(value, ModuleType):
            for name in value.__all__:
                yield from walk(f"{path}.{name}", getattr(value, name))
            return
        yield path, value
        if isinstance(value, type):
            exported.add(value)
            for name, member in class_members(value):
                yield from walk(f"{path}.{name}", member)
        elif callable(value):
            reached.update(result_classes(value))

    yield from walk("tfbuf", tfbuf)
    while reached - exported:
        cls = min(reached - exported, key=lambda cls: cls.__name__)
        yield from walk(f"<{cls.__name__}>", cls)


def python_names():
    for path, value in public_objects():
        if not isinstance(value, type):
            yield path + signature_of(value) if callable(value) else path
        elif not path.startswith("<"):
            bases = [base.__name__ for base in value.__mro__[1:-1] if base.__name__[0] != "_"]
            call = "" if issubclass(value, Exception) else signature_of(value)
            yield f"{path}{call}: class" + (f" of {', '.join(bases)}" if bases else "")


LISTS = [c_symbols, c_functions, c_layouts, python_names]


def current(listing):
    return sorted(set(listing()))


def pin_of(listing):
    return PINS / f"{listing.__name__}.txt"


if __name__ == "__main__":
    for listing in LISTS:
        pin_of(listing).write_text("".join(f"{line}\n" for line in current(listing)))
