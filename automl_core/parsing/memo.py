"""A small cache for results that several views would each compute."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: Any = None


class Memo:
    """Keeps the latest results, up to `most_bytes` of them by their `nbytes`. A copy or a pickle starts empty.

    >>> import numpy as np
    >>> memo = Memo(most_bytes=1000)
    >>> memo.get("zeros", lambda: np.zeros(3)) is memo.get("zeros", lambda: np.ones(3))
    True
    """

    MOST_RESULTS = 64  # the views of a split come close together, and a search has few splits

    def __init__(self, most_bytes: float) -> None:
        self.most_bytes = most_bytes
        self._slots: OrderedDict[Hashable, _Slot] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Threads that want the same result wait for the first of them."""
        with self._lock:
            slot = self._slots.get(key) or self._slots.setdefault(key, _Slot())
            self._slots.move_to_end(key)
        with slot.lock:
            if slot.value is None:
                slot.value = compute()
                self._forget_oldest()
        return slot.value

    def _forget_oldest(self) -> None:
        with self._lock:
            sizes = [getattr(slot.value, "nbytes", 0) for slot in self._slots.values()]
            while len(sizes) > self.MOST_RESULTS or (len(sizes) > 1 and sum(sizes) > self.most_bytes):
                self._slots.popitem(last=False)
                sizes.pop(0)

    def __reduce__(self) -> tuple[Any, ...]:
        return Memo, (self.most_bytes,)
