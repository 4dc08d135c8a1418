"""The operators that read and write a KV cache, against references that use no cache."""

import pytest
import torch

import ops
from ops.shared import spaces
from tests.support import CACHE_WRITE, DEVICE, LANGUAGES, check, integers, random

pytestmark = pytest.mark.needs("cache_attention", "rotary_cache_write")

PYTORCH = ops.get_backend("torch")


def float32(*shape):
    return random(*shape, dtype=torch.float32)


@pytest.mark.parametrize("interleaved", [True, False])
def test_a_write_is_the_rotary_embedding_and_changes_nothing_else(backend, interleaved):
    query, key, value = float32(2, 3, 10, 16).split([6, 2, 2], dim=2)
    tables, caches = (float32(2, 3, 8), float32(2, 3, 8)), float32(2, 2, 2, 9, 16)
    expected = caches.clone()
    rotated = PYTORCH.rotary_position_embedding(key, *tables, interleaved)
    for row, end in enumerate((3, 9)):
        expected[:, row, :, end - 3 : end] = torch.stack([rotated[row], value[row]]).transpose(1, 2)
    ends = integers([3, 9])
    output = backend.rotary_cache_write(query, key, value, *tables, *caches, ends, interleaved)
    torch.testing.assert_close(caches, expected)
    torch.testing.assert_close(
        output, PYTORCH.rotary_position_embedding(query, *tables, interleaved)
    )


def one_query_at_a_time(query, keys, values, starts, ends, window):
    output = torch.zeros_like(query)
    for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
        for token, position in enumerate(range(end - query.shape[2], end)):
            first = max(start, position + 1 - (window or end))
            if first <= position:
                seen = (cache[row, None, :, first : position + 1] for cache in (keys, values))
                q = query[row, None, :, token, None]
                result = PYTORCH.scaled_dot_product_attention(q, *seen, enable_gqa=True)
                output[row, :, token] = result[0, :, 0]
    return output


@pytest.mark.parametrize(
    ("length", "capacity", "starts", "ends", "window"),
    [
        (2, 8, [0, 0], [5, 2], None),  # After 3 cached tokens, 2 new ones see 4 and 5 keys.
        (19, 40, [0, 30], [40, 35], None),  # The padding sees nothing.
        (19, 70, [0, 3], [70, 19], 7),
        (1, 600, [0, 411], [600, 413], None),  # Some of a row's programs get no key.
        (1, 600, [9, 0], [9, 0], None),
        (3, 300, [0, 100], [299, 250], 130),
    ],
)
def test_each_query_sees_its_own_keys(backend, length, capacity, starts, ends, window):
    query, caches = float32(2, 4, length, 16), float32(2, 2, 2, capacity, 16)
    expected = one_query_at_a_time(query, *caches, starts, ends, window)
    if backend.name in LANGUAGES:  # PyTorch reads the whole cache.
        for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
            caches[:, row, :, :start] = caches[:, row, :, end:] = torch.nan
    extents = integers(starts), integers(ends)
    output = backend.cache_attention(query, *caches, *extents, window=window)
    torch.testing.assert_close(output, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("head_size", [80, 256])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_head_sizes_with_a_peaked_softmax(backend, head_size, dtype):
    query, caches = random(1, 3, 1, head_size, dtype=dtype), random(2, 1, 1, 260, head_size)
    extents = integers([5]), integers([257])
    check(backend, "cache_attention", query, *caches.to(dtype), *extents, scale=0.5)


def test_only_a_long_cache_with_few_queries_is_split():
    def parts(batch, length, capacity):
        query = torch.empty(batch, 8, length, 4, 0)
        return spaces.context_parts(query, torch.empty(batch, 8, capacity, 0))

    assert parts(2, 1, 4096) > parts(8, 1, 4096) > 1
    assert parts(2, 1, 64) == parts(2, 512, 4096) == parts(128, 1, 4096) == 1


def test_empty_inputs(backend):
    caches, ends = random(2, 2, 1, 4, 8), integers([4, 0])
    new = [random(2, 0, heads, 8) for heads in (2, 1, 1)]
    check(backend, CACHE_WRITE, *new, random(0, 4), random(0, 4), *caches, ends)
    check(backend, "cache_attention", random(2, 2, 0, 8), *caches, 0 * ends, ends)


@pytest.mark.skipif(DEVICE != "cpu", reason="positions on a GPU are not read")
@pytest.mark.parametrize("end", [1, 5])
def test_a_write_outside_the_cache_raises_on_the_cpu(backend, end):
    new, tables, caches = random(3, 1, 2, 1, 8), random(2, 2, 4), random(2, 1, 1, 4, 8)
    with pytest.raises(
        IndexError, match=f"^ends must be from 2 to .* 4 positions, but holds {end}"
    ):
        backend.rotary_cache_write(*new, *tables, *caches, integers([end]))


@pytest.mark.parametrize("end", [-3, 1, 5, 2**32 + 2])
def test_positions_that_nobody_checked_touch_nothing_outside(dsl, end, monkeypatch):
    for operator in (CACHE_WRITE, "cache_attention"):
        monkeypatch.setattr(f"ops.shared.operators.{operator}.check_positions", lambda *_, **__: 0)
    new, tables, ends = random(3, 1, 2, 1, 8), random(2, 2, 4), integers([end])
    memory = torch.full((2, 1, 1, 12, 8), torch.nan, dtype=torch.float16, device=DEVICE)
    caches = memory[..., 4:8, :].zero_()
    query = dsl.rotary_cache_write(*new, *tables, *caches, ends)
    assert memory.isnan().sum() == memory.numel() - caches.numel()
    assert caches[1].any(-1).sum() == (end in (1, 5))
    assert dsl.cache_attention(query.transpose(1, 2), *caches, -ends, ends).isfinite().all()
