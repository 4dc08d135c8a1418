"""One policy for float32 products: they follow `torch.backends.cuda.matmul.allow_tf32`."""

import torch


def tf32_allowed() -> bool:
    # `allow_tf32` itself raises once a program has used PyTorch's newer switch. This shows both.
    return torch.backends.cuda.matmul.fp32_precision == "tf32"


def dot_precision(dtype: torch.dtype) -> str:
    return "tf32" if dtype == torch.float32 and tf32_allowed() else "ieee"
