"""A process of a `WorkerPool`. It reads calls from its input, and runs each in a thread of its own."""

import contextlib
import gc
import os
import pickle
import signal
import sys
import threading
import traceback
from typing import BinaryIO

import psutil

_replying = threading.Lock()


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches compat too, which ends its workers
    with contextlib.suppress(psutil.Error):  # so that tests, which may be timed, come first
        own = psutil.Process()
        if sys.platform == "win32":
            own.nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            own.nice(own.nice() + 5)
    gc.set_threshold(100_000)
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            number, request = pickle.load(sys.stdin.buffer)
            threading.Thread(target=_answer, args=[number, request, sys.stdout.buffer], daemon=True).start()
    os._exit(0)


def _answer(number: int, request: bytes, replies: BinaryIO) -> None:
    try:
        function, arguments = pickle.loads(request)
        reply = pickle.dumps((True, function(*arguments)))
    except BaseException:
        reply = pickle.dumps((False, traceback.format_exc()))
    with _replying:
        pickle.dump((number, reply, psutil.Process().memory_info().rss), replies)
        replies.flush()


if __name__ == "__main__":
    main()
