"""A worker's own side. Triton reads its mode on import, so all that needs it is imported late."""

import atexit
import contextlib
import gc
import os
import signal
import sys
from multiprocessing.connection import Connection

from dslbench.measure import blame, processes
from ops.shared.targets import TARGET_VARIABLE


def serve(connection: Connection, device: str, target: str, niceness: int) -> None:
    os.nice(niceness)
    # Ctrl-C and Slurm send these to every process. Dying of one would count as the case's crash.
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):
        signal.signal(ending, signal.SIG_IGN)
    # Helion's search terminates a fork that compiles too long, and would wait 10 s for each.
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    processes.begin_as_a_child()
    # Last of all handlers. Torn down any further, a process with PyTorch's threads may abort.
    atexit.register(lambda: os._exit(0) if connection.closed else None)
    os.dup2(2, 1)  # Whatever a library prints is a log.
    os.environ["TRITON_INTERPRET"] = str(int(device == "cpu" and not target))
    if device == "cpu":  # Each core has a worker, and further threads only spin beside them.
        os.environ.setdefault("OMP_NUM_THREADS", "1")
    if target:
        os.environ |= {TARGET_VARIABLE: target, "CUDA_VISIBLE_DEVICES": ""}

    from dslbench.measure import backends, devices, settings
    from dslbench.measure.faults import status_of
    from ops.shared.tuning import BUDGET_VARIABLE, RETUNE_VARIABLE

    scope = connection.recv()
    os.environ[BUDGET_VARIABLE] = str(scope.tuning_budget)
    os.environ[RETUNE_VARIABLE] = str(int(scope.retune))
    if device != "cpu":
        devices.prepare(device)
    settings.bring(scope.added_backends, scope.operator_files)
    for name in scope.backends:
        backends.problem(name)  # This imports it under the rules.
    gc.freeze()  # Or each collection would walk all of torch.
    blame.listen(lambda key: connection.send(("turn", key)))
    # A runner that was killed leaves a reset or a broken pipe in place of an end.
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            function, arguments = connection.recv()
            try:
                connection.send(("result", function(*arguments)))
            except Exception as error:
                connection.send(("error", *status_of(error), devices.usable()))
    sys.stdout.flush()
    connection.close()
