"""Shapes that, beside each case's own, reach the largest tiles of every tuning table."""

_ATTENTION = "scaled_dot_product_attention"
_THIN = tuple((rows, 4096, outputs) for rows in (32, 64, 128) for outputs in (4096, 32768))
_HEADS = tuple((2, 8, length, size) for length in (1, 1024) for size in (128, 256))

BUCKETS: dict[str, tuple[tuple[int, ...], ...]] = {
    "addmm": _THIN,
    "bmm": ((4, 64, 2048, 2048),),
    "cache_attention": ((2, 8, 2, 4096, 256), (2, 8, 2, 512, 128, 256), (2, 8, 2, 512, 256, 256)),
    "fused_add_rms_norm": ((1, 4096, 16384),),
    "fused_add_rms_norm_backward": ((1, 4096, 16384),),
    "gather_matmul_col": ((32, 4096, 4096, 2048), (512, 4096, 4096, 2048)),
    "gather_matmul_row": ((32, 4096, 4096, 2048), (512, 4096, 4096, 2048), (32, 4096, 4096, 3277)),
    "grouped_gemm": ((512, 2048, 1536, 16),),
    "grouped_gemm_backward": ((512, 2048, 1536, 16),),
    "mm": _THIN,
    "poly_norm_backward": ((1, 4096, 16384),),
    "rms_norm_backward": ((4096, 16384),),
    _ATTENTION: _HEADS,
    f"{_ATTENTION}_backward": _HEADS[2:],
}
