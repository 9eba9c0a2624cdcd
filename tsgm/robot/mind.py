"""Run the agent in a process of its own, so that nothing it does, however slow, can delay a stop."""

import multiprocessing
import signal
from concurrent.futures import Future, ProcessPoolExecutor
from multiprocessing.connection import Connection, wait
from typing import TYPE_CHECKING, Any

from tsgm.robot.config import Job

if TYPE_CHECKING:
    from tsgm.robot.session import LiveSession

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP)
"""Each ends a run. A suspended driver would leave the wheels turning."""
_session: "LiveSession"


class Mind:
    def __init__(self, job: Job) -> None:
        context, others = multiprocessing.get_context("spawn"), set(multiprocessing.active_children())
        lifeline, self._held = context.Pipe(duplex=False)
        self._pool = ProcessPoolExecutor(1, context, _follow, (lifeline,))
        # The worker inherits the mask. A signal to the whole group then leaves it alive to save the memory.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        self.opened = self._latest = self._pool.submit(_open, job)
        """Done once the agent is loaded and has the job's goal."""
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        (self._worker,) = set(multiprocessing.active_children()) - others

    def ask(self, method: str, *arguments: Any) -> Future[Any]:
        """Call a method of the `LiveSession`. Answers come in the order of asking."""
        self._latest = self._pool.submit(_call, method, *arguments)
        return self._latest

    @property
    def is_alive(self) -> bool:
        return not wait([self._worker.sentinel], 0)

    def close(self) -> None:
        """A worker that is still loading or thinking has nothing to save, and is not waited for."""
        if not self._latest.done():
            self._worker.kill()
        self._pool.shutdown()


def _follow(lifeline: Connection) -> None:
    from tsgm.core.processes import follow_parent

    follow_parent(lifeline)


def _open(job: Job) -> None:
    from tsgm.robot.session import LiveSession

    global _session
    _session = LiveSession(job)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_session, method)(*arguments)
