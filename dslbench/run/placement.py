"""Where a run's cases go. None of this changes a result, so a resumed run may choose anew."""

import argparse
import dataclasses

from dslbench.errors import UsageError
from dslbench.options.group import Options, option
from dslbench.options.values import assignment


@dataclasses.dataclass(frozen=True)
class Placement(Options):
    PREFIXED = False

    devices: tuple[str, ...] = option((), "local GPUs of one kind, such as 0 1 2 3", metavar="N")
    slurm_partition: str | None = option(None, "run on a cluster, through submitit", metavar="NAME")
    slurm_jobs: int = option(4, "with a GPU each")
    slurm_minutes: int = option(120, "of each job")
    slurm_options: tuple[tuple[str, str], ...] = option(
        (), "for sbatch, such as account=lab", sort=False, type=assignment, metavar="NAME=VALUE"
    )

    @property
    def kind(self) -> str:
        """`cuda` is whichever GPU a worker has made its current one."""
        return self.devices[0].partition(":")[0]


def choose_placement(options: argparse.Namespace) -> Placement:
    from dslbench.measure import devices  # It imports torch, which the parser does without.

    if options.devices and (options.device or options.slurm_partition):
        raise UsageError("--devices goes with neither --device nor --slurm-partition")
    if not options.slurm_partition:
        names = devices.choose_several(options.devices or [options.device])
    elif (names := [options.device or "cuda"]) not in (["cuda"], ["cpu"]):
        raise UsageError("Slurm chooses the GPU, so --device is cuda or cpu")
    return dataclasses.replace(Placement.chosen(options), devices=tuple(names))
