"""How a table is written."""

from ops.shared.tuning.cache import Config

MN = "BLOCK_M BLOCK_N"
MNK = "BLOCK_M BLOCK_N BLOCK_K"


def table(columns: str, *rows: tuple[int, ...]) -> list[Config]:
    """Configurations from rows of block sizes, each followed by its warps and its stages."""
    names = [*columns.split(), "num_warps", "num_stages"]
    return [dict(zip(names, row, strict=True)) for row in rows]
