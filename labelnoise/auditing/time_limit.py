"""A limit on processor time, since sympy's work has no bound that can be told beforehand."""

import ctypes
import threading
import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


class _Interrupt(BaseException):
    """Not an Exception, which sympy would catch."""


def within(seconds: float, compute: Callable[[], Result]) -> Result:
    """`compute()`, or a TimeoutError. Unlike a signal, it works in any thread and on Windows."""
    deadline, finished = time.process_time() + seconds, threading.Event()
    caller = ctypes.c_ulong(threading.get_ident())
    running = True

    def watch() -> None:
        while not finished.wait(0.1):
            if time.process_time() > deadline and running:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(caller, ctypes.py_object(_Interrupt))

    threading.Thread(target=watch, daemon=True).start()
    try:
        try:
            return compute()
        finally:
            running = False
            finished.set()
    except _Interrupt:
        finished.set()
        raise TimeoutError(f"it took more than {seconds:g} s") from None
