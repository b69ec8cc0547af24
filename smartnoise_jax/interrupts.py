"""Ctrl-C and SIGTERM for the command line: save what is unsaved, say one line, and exit.

No exception is raised for them. Inside an import, a garbage collection or a compilation, one is
swallowed, turns into another, or crashes the process. Files are written whole or not at all, so
only work that is still in memory needs care: hold it in `saving`.
"""

import atexit
import contextlib
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import NoReturn

_VERBS: dict[int, str] = {signal.SIGINT: "interrupted", signal.SIGTERM: "terminated"}
_ERASE_BAR_AND_SHOW_CURSOR = "\r\x1b[2K\x1b[?25h"

_saves: list[Callable[[], object]] = []
_writing = threading.RLock()


@contextlib.contextmanager
def saving(save: Callable[[], object], seconds: float) -> Iterator[Callable[[], None]]:
    """Calls `save` when the block ends for any reason, or, from another thread, at a signal.

    To save on the way, at least `seconds` apart, call what this yields: no two saves then overlap.
    """
    saved_at = time.monotonic()

    def save_if_due() -> None:
        nonlocal saved_at
        if time.monotonic() - saved_at >= seconds:
            with _writing:
                save()
            saved_at = time.monotonic()

    _saves.append(save)
    try:
        yield save_if_due
    finally:
        with _writing:
            try:
                save()
            finally:
                _saves.remove(save)


def run_as_program(program: Callable[[], None]) -> NoReturn:
    """Ends the process with the program's exit status, or at a signal with 128 plus its number."""
    _watch_signals()
    status = 1

    # Registered first, this runs last. It skips the interpreter's slow teardown, which is deaf.
    @atexit.register
    def leave() -> None:
        with contextlib.suppress(OSError):
            sys.stderr.flush()
            sys.stdout.flush()
        with _writing:
            os._exit(status)

    try:
        program()
        status = 0
    except SystemExit as stop:
        status = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        raise
    sys.exit(status)


def stop_line(number: int) -> str:
    return f"smartnoise: {_VERBS[number]}; finished work is kept."


def _watch_signals() -> None:
    # A Python handler waits for the main thread, which may be in compiled code for minutes. A
    # thread that reads the wakeup socket does not.
    heard, told = socket.socketpair()
    told.setblocking(False)
    signal.set_wakeup_fd(told.fileno(), warn_on_full_buffer=False)

    def watch() -> None:
        while (number := heard.recv(1)[0]) not in _VERBS:
            pass
        _stop(number)

    def handle(number: int, _: object) -> None:
        if not _saves:
            _stop(number)
        # This thread may be half-way through a save, so the watcher takes over. Tell it again, as
        # an event loop may have borrowed the wakeup.
        told.send(bytes([number]))

    threading.Thread(target=watch, daemon=True).start()
    for number in _VERBS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as a shell sets it for a background job
            signal.signal(number, handle)


def _stop(number: int) -> NoReturn:
    _writing.acquire()
    line = stop_line(number)
    try:
        for save in _saves:
            save()
    except Exception as error:
        line = f"smartnoise: {_VERBS[number]}, and could not save: {error}"
    try:
        prefix = _ERASE_BAR_AND_SHOW_CURSOR if os.isatty(2) else ""
        os.write(2, f"{prefix}{line}\n".encode(errors="backslashreplace"))
    finally:
        os._exit(128 + number)
