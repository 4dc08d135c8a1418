"""Where a run's cases go. None of this changes a result, so a resumed run may choose anew."""

import argparse
from dataclasses import dataclass

from dslbench.errors import UsageError
from dslbench.options import assignment, positive

DEFAULT_TIMEOUT = 1800


@dataclass(frozen=True)
class Placement:
    devices: tuple[str, ...]
    timeout: int
    slurm_partition: str | None
    slurm_jobs: int
    slurm_minutes: int
    slurm_options: tuple[tuple[str, str], ...]

    @staticmethod
    def add_to(parser: argparse.ArgumentParser) -> None:
        add = parser.add_argument_group("many GPUs").add_argument
        add("--devices", nargs="+", metavar="N", help="local GPUs of one kind, such as 0 1 2 3")
        add("--slurm-partition", metavar="NAME", help="run on a cluster, through submitit")
        add("--slurm-jobs", type=positive, default=4, metavar="N", help="a GPU each (default: 4)")
        add("--slurm-minutes", type=positive, default=120, metavar="N", help="default: 120")
        add(
            "--slurm-options",
            nargs="+",
            type=assignment,
            default=[],
            metavar="NAME=VALUE",
            help="for sbatch, such as account=lab constraint=h100",
        )

    @classmethod
    def chosen(cls, options: argparse.Namespace) -> "Placement":
        from dslbench import devices  # It imports torch, which the parser does without.

        if options.devices and (options.device or options.slurm_partition):
            raise UsageError("--devices goes with neither --device nor --slurm-partition")
        if options.slurm_partition:
            if options.device not in (None, "cuda", "cpu"):
                raise UsageError("Slurm chooses the GPU, so --device is cuda or cpu")
            names = [options.device or "cuda"]
        else:
            names = devices.choose_several(options.devices or [options.device])
        slurm = options.slurm_partition, options.slurm_jobs, options.slurm_minutes
        return cls(tuple(names), options.timeout, *slurm, tuple(options.slurm_options))

    @property
    def kind(self) -> str:
        """`cuda` is whichever GPU a worker has made its current one."""
        return self.devices[0].partition(":")[0]
