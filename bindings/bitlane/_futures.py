"""Futures for submitted requests. One thread completes them all, so that the engine's never need the GIL."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import math
import os
import threading
from concurrent import futures

from numpy.typing import ArrayLike

from bitlane import _core
from bitlane._errors import InputError
from bitlane._tensors import Array


class RequestFuture(futures.Future[list[Array]]):
    """It counts as pending even while its request runs, since that can still be cancelled."""

    _ticket: _core.Ticket | None = None

    def cancel(self) -> bool:
        """Stops the request and leaves its stream's state as it was, unless it has already been computed."""
        return super().cancel() if self._ticket is not None and self._ticket.cancel() else self.cancelled()

    def _complete(self, outcome: list[Array] | Exception) -> None:
        if isinstance(outcome, list):
            self.set_result(outcome)
        elif isinstance(outcome, futures.CancelledError):
            super().cancel()
            self.set_running_or_notify_cancel()
        else:
            self.set_exception(outcome)


class Courier:
    """Takes the answers of one process's requests to their futures."""

    def __init__(self) -> None:
        self._mailbox = _core.Mailbox()
        self._pending: dict[int, RequestFuture] = {}
        self._keys = itertools.count()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None
        self._delivering = threading.RLock()

    def submit(
        self, target: _core.Session | _core.Stream, inputs: list[ArrayLike], timeout: float | None
    ) -> RequestFuture:
        if timeout is not None and math.isnan(timeout):
            raise InputError("timeout is nan; expected seconds, or None")
        if self._thread is None:
            self._start()
        key = next(self._keys)
        future = self._pending[key] = RequestFuture()
        try:
            future._ticket = target.submit(inputs, math.inf if timeout is None else timeout, self._mailbox, key)
        except Exception:
            del self._pending[key]
            raise
        return future

    def deliver(self) -> None:
        """Completes the futures of all the answers that have come."""
        with self._delivering:
            while letter := self._mailbox.take():
                key, outcome = letter
                self._pending.pop(key)._complete(outcome)

    def cancel_all(self) -> None:
        """Keeps requests from running while the process unloads its libraries."""
        pending = list(self._pending.values())
        for future in reversed(pending):
            future.cancel()
        futures.wait(pending, timeout=5)  # A callback that never returns must not keep the process alive.

    def _start(self) -> None:
        with self._starting:
            if self._thread is None:
                thread = threading.Thread(target=self._serve, name="bitlane-futures", daemon=True)
                thread.start()
                self._thread = thread

    def _serve(self) -> None:
        while True:
            self._mailbox.wait()
            # A callback's CancelledError or SystemExit gets past Future's own guard, and must not end the deliveries.
            with contextlib.suppress(BaseException):
                self.deliver()


courier = Courier()
atexit.register(courier.cancel_all)
os.register_at_fork(after_in_child=lambda: Courier.__init__(courier))
