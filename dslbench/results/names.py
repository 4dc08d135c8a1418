"""The words that records share."""

STOCK = "stock"
"""Stands for the backend in the records of a model that is left as it was loaded."""
DENSE = "dense"
"""Stands for the backend in the records of PyTorch's dense counterpart of a sparse case."""
FLASH = "flash"
"""The same for PyTorch's attention, held to its FlashAttention-2 back end."""
LOOP = "loop"
"""The same for PyTorch with a loop over experts in place of its grouped product."""
COMPILED = "torch-compiled"
"""The same for PyTorch's operators in the decode loop, under `torch.compile`."""
YARDSTICKS = (DENSE, FLASH, LOOP)
RESERVED = {
    COMPILED: "PyTorch, compiled",
    STOCK: "Stock model",
    DENSE: "Dense",
    FLASH: "FlashAttention-2",
    LOOP: "Loop",
}
"""The names that no backend may have, with their labels."""

OK, FAILED, OUT_OF_MEMORY, UNSUPPORTED = "ok", "failed", "out of memory", "unsupported"
SKIPPED = "skipped"
"""A default size that the device has no room for."""
NO_REFERENCE = "no reference"
"""What went wrong did so in no backend's turn."""
FORWARD, BACKWARD = DIRECTIONS = ("forward", "backward")
DTYPES = ("float16", "bfloat16", "float32")
PAPER, MODELS = "paper", "models"
SIZES = (PAPER, "prefill", "decode", "odd", MODELS)


def row_name(operator: str, direction: str) -> str:
    """A record's `operator`, such as `mm` or `mm_backward`."""
    return operator if direction == FORWARD else f"{operator}_{BACKWARD}"


def split_name(name: str) -> tuple[str, str]:
    """The operator and the direction of a `row_name`."""
    operator = name.removesuffix(f"_{BACKWARD}")
    return operator, FORWARD if operator == name else BACKWARD


def with_call(name: str, call: str) -> str:
    return f"{name}, {call}" if call else name
