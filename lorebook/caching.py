"""Keeping values that are slow to work out."""

import functools
import threading
from collections import OrderedDict
from typing import TYPE_CHECKING, Generic, TypeVar

__all__ = ["Recent", "cached_property"]
K = TypeVar("K")
V = TypeVar("V")

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        """As it is from Python 3.12 on, without a lock.

        Before that, all instances of a class share one lock while a value is worked out. A property that reads the
        index then waits for the index under it, while the thread that holds the index waits for the property.
        """

        def __get__(self, instance: object, owner: type | None = None) -> object:
            if instance is None:
                return self
            value = vars(instance)[self.attrname] = self.func(instance)
            return value


class Recent(Generic[K, V]):
    """The values that were used last, up to a total size. Safe to share between threads."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._values: OrderedDict[K, tuple[V, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: K) -> V | None:
        with self._lock:
            if (found := self._values.get(key)) is None:
                return None
            self._values.move_to_end(key)
            return found[0]

    def put(self, key: K, value: V, size: int = 1) -> None:
        with self._lock:
            self._room += self._values.pop(key, (None, 0))[1] - size
            self._values[key] = value, size
            while self._room < 0:
                self._room += self._values.popitem(last=False)[1][1]
