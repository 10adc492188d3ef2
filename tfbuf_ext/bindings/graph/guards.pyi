from enum import IntEnum
from typing import Any, final

MISSING: object
OTHER: object

class Fetch(IntEnum):
    FUNCTION = 0
    ARGUMENT = 1
    CONSTANT = 2
    REFERENT = 3
    ITEM = 4
    NAMESPACE = 5
    CELL = 6
    FLATTENED = 7
    CALL = 8
    SOURCE = 9
    FIELD = 10

class Check(IntEnum):
    NOTHING = 0
    EQUAL = 1
    IDENTICAL = 2
    REFERRED_TO = 3
    ADDRESS = 4
    TYPE = 5
    ALIAS = 6
    ITEMS = 7
    NAME_COUNT = 8
    ELEMENTS = 9
    TRACED = 10

@final
class Guard:
    def __new__(
        cls, source: int, fetch: Fetch, key: Any, check: Check, expected: Any, number: int = 0
    ) -> Guard: ...

@final
class Guards:
    def __new__(cls, guards: list[Guard]) -> Guards: ...
    def failing(self, function: object, objects: list[Any]) -> list[int]: ...

def fetched(source: Any, fetch: Fetch, key: Any) -> Any: ...
def is_plain(value: object) -> bool: ...
def is_traced(value: object) -> bool: ...
