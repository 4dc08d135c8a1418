"""Every use of Helion's private API, with its reason."""

import helion
import torch
from helion.autotuner.config_spec import ConfigSpec

from ops.toolkit import multiprocessors


def count_the_cpu_as_an_h100() -> None:
    """Without a GPU, Helion refuses persistent programs and drops tensor descriptors.

    The tuned paths could then neither be checked under the interpreter nor compiled for sm_90.
    """
    if torch.cuda.is_available():
        return
    supports = ConfigSpec.supports_config_key
    ConfigSpec.supports_config_key = lambda self, key: (
        key == "host_tensor_descriptors" or supports(self, key)
    )
    helion.runtime.get_num_sm = lambda device, **_: multiprocessors(device)
    helion._compat._supports_tensor_descriptor = lambda: True
