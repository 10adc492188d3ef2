"""TensorFlow's `checkpoint` file: a `CheckpointState` message, in protobuf's text format."""

from __future__ import annotations

import codecs
import os
import re
from typing import NamedTuple

from tfbuf.io._errors import corrupt
from tfbuf_ext.bindings.base.errors import Error, quoted

_MAX_CHARACTERS = 1 << 24  # room for some 100,000 paths

_TOKEN = re.compile(
    r"""(?:\s|\#.*)*+
    ( "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+'  # a string
    | [\w.+-]+  # a name or a number
    | \S | \Z )""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"[+-]?((\d++\.?\d*+|\.\d+)(e[+-]?\d+)?|inf|infinity|nan)f?", re.IGNORECASE)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_SIMPLE_ESCAPES = dict(zip(b"abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?", strict=True))


class CheckpointState(NamedTuple):
    """Prefixes, each absolute or relative to the folder of the file."""

    latest: str
    kept: list[str]


def _unescaped(escape: re.Match[bytes]) -> bytes:
    """Raises ValueError for one that stands for no byte or character."""
    kind, digits = escape[1][:1], escape[1][1:]
    if kind in b"01234567":
        return bytes([int(escape[1], 8)])
    if kind == b"x":
        return bytes([int(digits, 16)])
    if kind in b"uU":
        return chr(min(int(digits, 16), 0x110000)).encode()
    # As in TensorFlow, a backslash that begins no escape stands for itself.
    return bytes([_SIMPLE_ESCAPES[kind[0]]]) if kind[0] in _SIMPLE_ESCAPES else escape[0]


class _Parser:
    def __init__(self, path: str, text: str) -> None:
        self._path = path
        self._tokens = _TOKEN.finditer(text)
        self._match = next(self._tokens)

    @property
    def _token(self) -> str:
        """Empty at the end of the text."""
        return self._match[1]

    def _skip(self, token: str) -> bool:
        found = self._token == token
        if found:
            self._match = next(self._tokens)
        return found

    def _expected(self, what: str) -> Error:
        line = self._match.string.count("\n", 0, self._match.start(1)) + 1
        found = quoted(self._token) if self._token else "the end of the file"
        return corrupt(
            self._path,
            None,
            f"corrupt: line {line} should have {what}, not {found}: mend the file, which is "
            "protobuf text in UTF-8, or pass a checkpoint's own prefix",
        )

    def _expect(self, token: str) -> None:
        if not self._skip(token):
            raise self._expected(repr(token))

    def _path_value(self) -> str:
        """Adjacent strings are one."""
        parts = []
        while len(self._token) > 1 and self._token[0] in "\"'":
            try:
                literal = self._token[1:-1].encode("utf-8", "surrogateescape")
                parts.append(_ESCAPE.sub(_unescaped, literal))
            except ValueError:
                raise self._expected("a path with each backslash doubled") from None
            self._skip(self._token)
        if not parts:
            raise self._expected("a path between quotes")
        return os.fsdecode(b"".join(parts))

    def _timestamp(self) -> str:
        token = self._token
        if not _NUMBER.fullmatch(token):
            raise self._expected("a number")
        self._skip(token)
        return token

    def _field(self) -> tuple[str, list[str]]:
        name = self._token
        fields = {
            "model_checkpoint_path": self._path_value,
            "all_model_checkpoint_paths": self._path_value,
            "all_model_checkpoint_timestamps": self._timestamp,
            "last_preserved_timestamp": self._timestamp,
        }
        if name not in fields:
            raise self._expected("a field such as model_checkpoint_path")
        self._skip(name)
        self._expect(":")
        is_repeated = name.startswith("all_")
        if not (is_repeated and self._skip("[")):
            return name, [fields[name]()]
        values: list[str] = []
        while not self._skip("]"):
            if values:
                self._expect(",")
            values.append(fields[name]())
        return name, values

    def fields(self) -> dict[str, list[str]]:
        """Every value that each field is given, in order."""
        found: dict[str, list[str]] = {}
        while self._token:
            name, values = self._field()
            found.setdefault(name, []).extend(values)
            if not self._skip(","):
                self._skip(";")
        return found


def read_state(path: str) -> CheckpointState:
    # People edit this file to go back a step, and PowerShell and Notepad can save it as UTF-16.
    with open(path, "rb") as raw:
        is_utf16 = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    encoding, errors = ("utf-16", "replace") if is_utf16 else ("utf-8-sig", "surrogateescape")
    with open(path, encoding=encoding, errors=errors) as file:
        text = file.read(_MAX_CHARACTERS + 1)
    if len(text) > _MAX_CHARACTERS:
        raise corrupt(path, None, f"corrupt: it has more than {_MAX_CHARACTERS} characters")
    fields = _Parser(path, text).fields()
    latest = fields.get("model_checkpoint_path", [""])[-1]
    if not latest or "\0" in latest:
        raise corrupt(path, None, "corrupt: it has no valid model_checkpoint_path")
    return CheckpointState(latest, fields.get("all_model_checkpoint_paths", []))
