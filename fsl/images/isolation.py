"""Running a decoder in another process, so that a file which crashes or hangs it costs that file alone.

`multiprocessing` would run the user's own script again in each process, and its pools fail every task when one dies.
"""

import atexit
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from threading import Timer
from typing import Any, TypeVar

from fsl.images.levels import UnreadableImage

Result = TypeVar("Result")
# What a call returned, and what it raised.
Answer = tuple[Any, Exception | None]
# Far more than the largest picture needs on a busy machine.
TIMEOUT_SECONDS = 120
CRASHED = "a damaged file, which crashed or hung its decoder; copy or export it again"


class _Worker:
    """A process that answers one call at a time."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )

    def call(self, request: bytes) -> Answer | None:
        """Return the answer to a call, or None if the process died on it."""
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        timer = Timer(TIMEOUT_SECONDS, self._process.kill)
        timer.start()
        try:
            self._process.stdin.write(request)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            return None
        finally:
            timer.cancel()

    def stop(self) -> None:
        with suppress(OSError), self._process:  # Leaving the block closes its pipes, and waits for it.
            self._process.kill()


_idle_workers: list[_Worker] = []


def isolated(function: Callable[..., Result], *arguments: Any) -> Result:
    """Return or raise what `function(*arguments)` does, or raise `UnreadableImage` if it crashes. All must pickle."""
    request = pickle.dumps((function, arguments))
    answer = None
    with suppress(IndexError):
        answer = _ask(_idle_workers.pop(), request)
    # An earlier file may have been the death of a used worker, so only a new one's counts against this file.
    if answer is None:
        answer = _ask(_Worker(), request)
    if answer is None:
        raise UnreadableImage(CRASHED)
    result, error = answer
    if error is not None:
        raise error
    return result


def _ask(worker: _Worker, request: bytes) -> Answer | None:
    answer = None
    try:
        answer = worker.call(request)
    finally:
        # A decoder that has failed may have spoilt its memory, and must not meet another file.
        if answer is None or answer[1] is not None:
            worker.stop()
        else:
            _idle_workers.append(worker)
    return answer


@atexit.register
def _stop_workers() -> None:
    while _idle_workers:
        _idle_workers.pop().stop()


def _serve() -> None:
    """Answer calls until the other end of the pipe is closed."""
    # A decoder that prints would garble the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would hold the patient's file.
    requests = os.fdopen(sys.stdin.fileno(), "rb")
    answer: Answer
    while requests.peek(1):
        function, arguments = pickle.load(requests)
        try:
            answer = (function(*arguments), None)
        except Exception as error:
            answer = (None, error)
        pickle.dump(answer, answers)
        answers.flush()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_idle_workers.clear)  # Two processes can't share a worker's pipes.

if __name__ == "__main__":
    _serve()
