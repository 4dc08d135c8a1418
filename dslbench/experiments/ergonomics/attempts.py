"""The steps of trying a patch, each of which a `Process` makes.

What the patched kernel does wrong is a step's result. A step raises only for another's fault.
"""

import importlib
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import torch

import ops
from dslbench.cases.case import Shape
from dslbench.experiments.ergonomics import messages
from dslbench.experiments.ergonomics.copies import Copy
from dslbench.experiments.ergonomics.tasks import TASKS, Task
from dslbench.measure.accuracy import CheckError
from dslbench.measure.settings import Settings
from ops.shared import Launch, tuning
from ops.shared.binding.catalog import module_of
from ops.shared.machine.toolchain import kernels_used
from ops.shared.tuning import Tuner
from ops.shared.tuning.cache import Config
from ops.shared.tuning.tuner import Chooser

if TYPE_CHECKING:
    from dslbench.measure.checker import Checker

Function = Callable[..., torch.Tensor]


class Attempt(NamedTuple):
    settings: Settings
    copy: Copy
    shape: Shape
    configs: dict[str, Config]
    """By the name of each tuned launch."""

    @property
    def task(self) -> Task:
        return TASKS[self.copy.task]

    def inputs(self) -> tuple[Any, ...]:
        return self.task.inputs(self.shape, self.settings.device, self.settings.seed)

    def checker(self) -> "Checker":
        from dslbench.measure.checker import Checker  # It takes seconds, and compiling needs none.

        return Checker(self.task.reference, self.inputs())

    def patched(self) -> Function:
        return self._operator(self.copy.launch(self.task.operator), self._configured, patched=True)

    def unchanged(self, chooser: Chooser | None = None) -> Function:
        package = ops.package_of(self.copy.backend).__name__
        launch = importlib.import_module(f"{package}.kernels.{self.task.operator}").launch
        return self._operator(launch, chooser or self._configured, patched=False)

    def _configured(self, tuner: Tuner, arguments: tuple[Any, ...]) -> Config:
        return self.configs.get(tuner.launch.__name__) or tuning.likeliest(tuner, arguments)

    def _operator(self, launch: Launch, chooser: Chooser, patched: bool) -> Function:
        """The shared part reshapes and allocates as usual. What a change adds passes it by."""
        task, forward = self.task, module_of(self.task.operator).forward

        def operator(*arguments: Any) -> torch.Tensor:
            own = arguments[: len(arguments) - task.added]
            added = arguments[len(own) :] if patched else ()
            with tuning.forced(chooser, strict=True):
                return forward(lambda *usual: launch(*usual, *added), *own, **task.options)

        return operator


class Step(NamedTuple):
    """With no field set, all went well."""

    error: str = ""
    frames: Sequence[tuple[str, int]] = ()
    wrong: str = ""
    pytorch_ops: Sequence[str] = ()


_passed: set[tuple[str, Task, Shape]] = set()


def compile_unchanged(attempt: Attempt) -> dict[str, Config]:
    """Its configurations: the winner that comes for this GPU, or else the first that fits."""
    configs, on_cpu = dict[str, Config](), attempt.settings.interpreted

    def choose(tuner: Tuner, arguments: tuple[Any, ...]) -> Config:
        gpu = "H100" if on_cpu else torch.cuda.get_device_name()
        config, *others = tuner.shortlist(arguments, gpu)
        if others:
            with kernels_used(launching=not on_cpu):
                (config,) = tuner.fitting(arguments, 1)
        return configs.setdefault(tuner.launch.__name__, config)

    inputs = attempt.inputs()
    with kernels_used(launching=False):
        attempt.unchanged(choose)(*inputs)
    return configs


def compile_patched(attempt: Attempt) -> Step:
    inputs = attempt.inputs()

    def compile_only() -> Step:
        with kernels_used(launching=False):
            attempt.patched()(*inputs)
        return Step()

    if not (step := _caught(compile_only)).error:
        attempt.copy.require_used()
    return step


def run_unchanged(attempt: Attempt) -> None:
    """A mistake shows only against a kernel that passes the same call without it."""
    if (call := (attempt.copy.backend, attempt.task, attempt.shape)) not in _passed:
        attempt.checker().run(attempt.unchanged())
        _passed.add(call)


def run_patched(attempt: Attempt) -> Step:
    checker = attempt.checker()

    def check() -> Step:
        function = attempt.patched()
        # A compiler may use PyTorch as it builds the kernel.
        suspected = checker.run(function).pytorch_ops
        return Step(pytorch_ops=suspected and checker.run(function).pytorch_ops)

    return _caught(check)


def _caught(action: Callable[[], Step]) -> Step:
    try:
        with warnings.catch_warnings(action="ignore"):
            return action()
    except torch.OutOfMemoryError:
        raise
    except CheckError as error:
        return Step(wrong=" ".join(str(error).split()))
    except Exception as error:
        return Step(messages.said_by(error), messages.frames_of(error))
