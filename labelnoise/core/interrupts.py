"""Short steps that Ctrl-C must not cut in two."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOPPING = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A request to stop takes effect when the block has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield  # Python handles signals only in the main thread.
        return
    received: list[int] = []
    # A handler that was not set from Python is None, and could not be put back.
    handlers = {each: found for each in _STOPPING if (found := signal.getsignal(each)) is not None}
    for each in handlers:
        signal.signal(each, lambda number, _: received.append(number))
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        if received:
            signal.raise_signal(received[0])
