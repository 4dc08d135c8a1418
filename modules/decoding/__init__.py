"""The decode loop: one for every backend, so that only the kernels differ."""

from modules.decoding.decoder import Decoder

__all__ = ["Decoder"]
