"""A value for each option that leaves the shapes of the arguments as they are."""

from tests.support import ATTENTION

OPTIONS = {
    "cache_attention": {"softcap": 0.7},
    "fused_add_rms_norm": {"unit_offset": True},
    "rms_norm": {"unit_offset": True},
    "swiglu": {"activation": "gelu_tanh"},
    ATTENTION: {"softcap": 0.7},
}
