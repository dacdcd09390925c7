"""`cached_property` as it is from Python 3.12 on, without a lock.

Before that, all instances of a class share one lock while a value is worked out. A property that reads the index then
waits for the index's lock under it, while the thread that holds the index waits for the property.
"""

import functools
from contextlib import nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property(functools.cached_property):
        def __init__(self, function: object) -> None:
            super().__init__(function)
            self.lock = nullcontext()


__all__ = ["cached_property"]
