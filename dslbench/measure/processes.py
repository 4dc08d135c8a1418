"""What the harness's child processes share. They import this before Triton's mode is set."""

import multiprocessing
import os
import signal
import threading

from tqdm import tqdm

BYTES_FOR_A_PROCESS = 3 * 2**30


def cores() -> int:
    return len(os.sched_getaffinity(0))


def host_bytes() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def most_at_once(device_bytes: int) -> int:
    """One for each core, as far as the memory of the host and of the device goes."""
    return max(min(cores(), min(host_bytes(), device_bytes) // BYTES_FOR_A_PROCESS), 1)


def begin_as_a_child() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    tqdm.set_lock(threading.RLock())  # A killed process would leak the default, a semaphore.
    # Every language fuses a product and a sum. Triton 3.9 does too, but warns unless it is told to.
    os.environ.setdefault("TRITON_DEFAULT_FP_FUSION", "1")


def how_it_ended(code: int | None) -> str:
    if code == -signal.SIGKILL:
        return "its process was killed, as happens when the host runs out of memory"
    if code and code < 0:
        return f"its process crashed: {signal.strsignal(-code)}"
    return f"its process exited with status {code}"


def _end_with_parent() -> None:
    """An orphan would hold on to the GPU."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGKILL)
