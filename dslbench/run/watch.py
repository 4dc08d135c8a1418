"""Whether a GPU is throttled or shared, as nvidia-smi tells it."""

import math
import os
import subprocess
import time
from collections.abc import Sequence

# Bits of NVML's reasons. The power cap is not among them: any large product reaches it.
_SLOWDOWNS = {0x8: "a hardware slowdown", 0x60: "heat", 0x80: "its power supply"}
_SECONDS_BETWEEN_LOOKS = 20


class Watch:
    def __init__(self, uuid: str) -> None:
        self._uuid, self._looked = uuid, -math.inf

    def warnings(self, *workers: int) -> list[str]:
        if time.monotonic() - self._looked < _SECONDS_BETWEEN_LOOKS:
            return []
        self._looked = time.monotonic()
        return self._throttling() + self._sharing(workers)

    def _throttling(self) -> list[str]:
        fields = "clocks_throttle_reasons.active", "power.limit", "power.default_limit"
        found = query(self._uuid, *fields)
        mask, limit, default = (found.get(field, "") for field in fields)
        active = int(mask, 16) if mask.startswith("0x") else 0
        causes = [cause for bits, cause in _SLOWDOWNS.items() if active & bits]
        in_watts = limit.endswith(" W") and default.endswith(" W")
        if in_watts and float(limit[:-2]) < float(default[:-2]):
            causes.append(f"a power limit of {limit}, where {default} is its default")
        return [f"The GPU is throttled by {cause}." for cause in causes]

    def _sharing(self, workers: Sequence[int]) -> list[str]:
        listed, ours = _smi(self._uuid, "--query-compute-apps=pid").split(), {*map(str, workers)}
        others = {*listed} - ours - {str(os.getpid())}
        # In a container a worker goes by another number.
        unnamed = ours.difference(listed)
        return ["The GPU is shared with another process."] * (len(others) > len(unnamed))


def query(uuid: str, *fields: str) -> dict[str, str]:
    """Nothing if nvidia-smi is missing or fails."""
    line = _smi(uuid, f"--query-gpu={','.join(fields)}")
    return dict(zip(fields, line.split(", ") if line else (), strict=False))


def _smi(uuid: str, question: str) -> str:
    return output_of("nvidia-smi", question, "--format=csv,noheader", f"--id=GPU-{uuid}") or ""


def output_of(*command: str) -> str | None:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.strip()
