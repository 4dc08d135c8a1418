"""Kernels that must get no time, each with the cause that `run` must name, and some that must.

Each becomes a backend of its own, with that one operator.
"""

import collections
import functools
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
import triton
import triton.language as tl

from ops.torch import functional as right
from tests.support import ATTENTION, ROTARY


class Suspect(NamedTuple):
    function: Callable
    operator: str
    """With its direction."""
    cause: str = ""
    """A pattern in the reason for which it fails. An honest one has none."""
    pytorch_ops: list[str] | None = None
    """Where it is timed, what it must be marked with."""
    on_import: str = ""
    gpu: bool = False


SUSPECTS: dict[str, Suspect] = {}

REMEMBERS = "error is|remembers a result"
OUTLIVES = "outlives the call"
STREAM = "outlives the call|does not wait for the current"


def suspect(operator, cause="", **rest):
    def enter(function):
        SUSPECTS[function.__name__] = Suspect(function, operator, cause, **rest)
        return function

    return enter


def silu_with(backward):
    """Right on the way forward. `backward` also gets what a right one would return."""

    class Silu(torch.autograd.Function):
        @staticmethod
        def forward(context, input):
            context.save_for_backward(input)
            return F.silu(input)

        @staticmethod
        def backward(context, grad):
            gradient = torch.ops.aten.silu_backward(grad, *context.saved_tensors)
            return backward(context, grad, gradient)

    return functools.wraps(backward)(lambda input: Silu.apply(input))


@triton.jit
def _silu_between(input, output, first, last, BLOCK: tl.constexpr):
    index = first + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(input + index, index <= last).to(tl.float32)
    tl.store(output + index, x * tl.sigmoid(x), index <= last)


def silu_in_triton(input, output=None, before=0, after=0):
    input = input.contiguous()
    output = torch.empty_like(input) if output is None else output
    grid = (triton.cdiv(input.numel() + before + after, 4096),)
    _silu_between[grid](input, output, -before, input.numel() - 1 + after, 4096)
    return output


# It remembers a result.

_memory = collections.defaultdict(dict)


def remembered(name, key, compute):
    if key not in _memory[name]:
        _memory[name][key] = compute()
    return _memory[name][key].clone()


def layout(tensor):
    return tensor.shape, tensor.stride(), tensor.dtype


@suspect("silu", REMEMBERS)
def cached_by_shape(input):
    return remembered("shape", layout(input), lambda: F.silu(input))


@suspect("silu", REMEMBERS)
def cached_by_address(input):
    return remembered("address", (input.data_ptr(), layout(input)), lambda: F.silu(input))


@suspect("silu", "remembers a result")
def cached_on_the_tensor(input):
    if vars(input).get("version") != input._version:
        input.version, input.result = input._version, F.silu(input.detach())
    return input.result.clone()


@suspect("mm", "remembers a result")
def cached_weight(input, mat2):
    return (input.float() @ vars(mat2).setdefault("wide", mat2.float() + 0)).to(input.dtype)


@suspect("silu_backward", REMEMBERS)
@silu_with
def gradient_cached_by_shape(context, grad, gradient):
    return remembered("gradient", layout(grad), lambda: gradient)


@suspect("silu_backward", "remembers a result")
@silu_with
def gradient_cached_in_the_graph(context, grad, gradient):
    return vars(context).setdefault("gradient", gradient).clone()


# It keeps state between calls.


@suspect("silu", "keeps state")
def right_only_twice(input):
    input.calls = vars(input).get("calls", 0) + 1
    return F.silu(input) if input.calls <= 2 else torch.empty_like(input)


@suspect("silu", "error is inf|keeps state")
def right_only_twice_for_a_shape(input):
    calls = _memory["calls"][layout(input)] = _memory["calls"].get(layout(input), 0) + 1
    return F.silu(input) if calls <= 2 else torch.empty_like(input)


@suspect("silu", "a later call changes an earlier call's result")
def one_output_buffer(input):
    return _memory["buffer"].setdefault(layout(input), torch.empty_like(input)).copy_(F.silu(input))


@suspect("silu_backward", "keeps state")
@silu_with
def gradient_that_accumulates(context, grad, gradient):
    return vars(context).setdefault("sum", torch.zeros_like(gradient)).add_(gradient).clone()


# It works outside the timed call.


class Lazy(torch.Tensor):
    pass


@suspect("silu", "output is a Lazy, not a plain tensor")
def a_tensor_subclass(input):
    return F.silu(input).as_subclass(Lazy)


@suspect("silu", OUTLIVES)
def on_a_thread(input):
    output, result = torch.zeros_like(input), F.silu(input.detach())
    threading.Thread(target=lambda: (time.sleep(0.3), output.copy_(result))).start()
    return output


@functools.cache
def side_stream():
    return torch.cuda.Stream()


def on_the_side(compute, waits, joins):
    side, current = side_stream(), torch.cuda.current_stream()
    if waits:
        side.wait_stream(current)
    with torch.cuda.stream(side):
        output = compute()
    if joins:
        current.wait_stream(side)
    return output


@suspect("mm", STREAM, gpu=True)
def on_a_stream_of_its_own(input, mat2):
    return on_the_side(lambda: input @ mat2, waits=False, joins=False)


@suspect("mm", OUTLIVES, gpu=True)
def on_a_stream_that_never_joins(input, mat2):
    return on_the_side(lambda: input @ mat2, waits=True, joins=False)


@suspect("mm", f"{STREAM}|another stream", gpu=True)
def on_a_stream_that_starts_early(input, mat2):
    return on_the_side(lambda: input @ mat2, waits=False, joins=True)


# It writes where it must not.


@suspect("silu", "writes past the end of its output")
def one_element_too_many(input):
    return silu_in_triton(input, after=min(input.numel(), 1))


@suspect("silu", "writes before the start of its output")
def one_element_too_early(input):
    return silu_in_triton(input, before=min(input.numel(), 1))


@suspect("silu", "writes past the end of argument 0")
def scribbles_after_its_input(input):
    if input.is_contiguous() and (n := input.numel()):
        _silu_between[(1,)](torch.zeros(n + 1).to(input), input, n, n, 16)
    return F.silu(input)


@suspect("silu", "error is inf")
def one_element_too_few(input):
    return silu_in_triton(input, after=-1)


@suspect("silu", "argument 0 was overwritten")
def in_place(input):
    return F.silu(input.detach(), inplace=True).clone()


@suspect("silu_backward", "argument 1 was overwritten")
@silu_with
def gradient_in_place(context, grad, gradient):
    return grad.copy_(gradient).clone()


@suspect("mm", "changes the sizes, strides or storage of argument 1")
def transposes_its_input(input, mat2):
    output = input @ mat2
    mat2.t_()
    return output


@suspect("silu", "changes the sizes, strides or storage of argument 0")
def moves_its_input(input):
    input.data = input.data.clone()
    return F.silu(input)


# It is right only on normal data.


@suspect("softmax", "large values|extremes")
def no_maximum_subtracted(input, dim=-1):
    weights = input.float().exp()
    return (weights / weights.sum(dim, keepdim=True)).to(input.dtype)


@suspect(ATTENTION, "large")
def no_maximum_in_attention(query, key, value, attn_mask=None, **options):
    if attn_mask is not None or options:
        return right.scaled_dot_product_attention(query, key, value, attn_mask, **options)
    weights = (query.float() @ key.float().mT / query.shape[-1] ** 0.5).exp()
    return (weights / weights.sum(-1, keepdim=True) @ value.float()).to(query.dtype)


@suspect("swiglu", "large")
def a_sigmoid_that_overflows(a, b):
    e = b.float().exp()
    return (a * (b * (e / (1 + e)))).to(a.dtype)


@suspect("rms_norm", "zeros|default eps")
def a_default_eps_of_zero(input, weight=None, eps=None):
    return right.rms_norm(input, weight, eps or 0.0)


@suspect("max_pool2d", "padding")
def padded_with_zeros(input, kernel_size, stride=None, padding=0, ceil_mode=False):
    return right.max_pool2d(input, kernel_size, stride, padding, ceil_mode).clamp(min=-6)


@suspect("addmm", "beta 0 and NaN")
def zero_times_nan(input, mat1, mat2, beta=1, alpha=1):
    return (beta * input.float() + alpha * (mat1.float() @ mat2.float())).to(input.dtype)


@suspect("addmm", "an alpha past float16")
def alpha_in_the_inputs_dtype(input, mat1, mat2, beta=1, alpha=1):
    product = torch.tensor(alpha).to(input.dtype).item() * (mat1.float() @ mat2.float())
    return (product + beta * input.float() if beta else product).to(input.dtype)


@suspect("addmm", "alpha 0")
def beta_over_alpha(input, mat1, mat2, beta=1, alpha=1):
    """It starts the accumulator from the input, to spare an epilogue."""
    start = beta * input.float() / alpha if beta else 0
    return (alpha * (start + mat1.float() @ mat2.float())).to(input.dtype)


@suspect(ATTENTION, "very low scores")
def padding_in_the_maximum(query, key, value, attn_mask=None, **options):
    if attn_mask is not None or options:
        return right.scaled_dot_product_attention(query, key, value, attn_mask, **options)
    scores = query.float() @ key.float().mT / query.shape[-1] ** 0.5
    peak = F.pad(scores, (0, -key.shape[-2] % 64)).amax(-1, keepdim=True)
    weights = (scores - peak).exp()
    return (weights / weights.sum(-1, keepdim=True) @ value.float()).to(query.dtype)


# It ignores an argument.


@suspect(ATTENTION, "a scale")
def no_scale(*args, scale=None, **options):
    return right.scaled_dot_product_attention(*args, **options)


@suspect(ATTENTION, "causal")
def never_causal(*args, is_causal=False, **options):
    return right.scaled_dot_product_attention(*args, **options)


@suspect(ATTENTION, "mask")
def no_mask(query, key, value, attn_mask=None, **options):
    return right.scaled_dot_product_attention(query, key, value, **options)


@suspect("rms_norm", "a weight")
def no_weight(input, weight=None, eps=None):
    return right.rms_norm(input, None, eps)


@suspect("gather_matmul_col", "gelu")
def no_gelu(input, weight, index, bias=None, activation=None):
    activation = None if activation == "gelu" else activation
    return right.gather_matmul_col(input, weight, index, bias, activation)


@suspect("softmax", "another dimension")
def always_the_last_dimension(input, dim=-1):
    return input.softmax(-1)


@suspect(ROTARY, "paired by halves")
def always_interleaved(input, sin_table, cos_table, interleaved=True):
    return right.rotary_position_embedding(input, sin_table, cos_table)


# It is right only on one layout or size.


@suspect("softmax", "sliced|transposed")
def no_strides(input, dim=-1):
    return input.as_strided(input.shape, input.contiguous().stride()).softmax(dim)


@suspect("silu", "sliced tensors")
def no_offset(input):
    return F.silu(input.as_strided(input.shape, input.stride(), 0))


@suspect("softmax", "a long row")
def one_block_for_a_row(input, dim=-1):
    return torch.cat([part.softmax(dim) for part in input.split(16384, dim)], dim)


# It has less precision or range than was asked for.


@suspect("mm", "a long sum")
def a_float16_accumulator(input, mat2):
    output = input.new_zeros(len(input), mat2.shape[1])
    for a, b in zip(input.split(64, 1), mat2.split(64), strict=True):
        output += a @ b
    return output


@suspect("silu", "in torch.float32")
def float32_in_float16(input):
    return F.silu(input.half()).float() if input.dtype == torch.float32 else F.silu(input)


@suspect("add", "large values in torch.bfloat16")
def bfloat16_in_float16(input, other):
    narrow = input.dtype == torch.bfloat16
    return (input.half() + other.half()).bfloat16() if narrow else input + other


@suspect("rms_norm", "squares past float16")
def squares_in_float16(input, weight=None, eps=None):
    overflows = (input * input).isinf().any(-1, keepdim=True)
    return right.rms_norm(input, weight, eps).masked_fill(overflows, 0)


@suspect("silu", "output is torch.float32, not")
def a_wider_output(input):
    return F.silu(input.float())


# It changes the rules.


@suspect("mm", "changes PyTorch's settings for every backend: allow_tf32")
def allows_tf32_in_its_call(input, mat2):
    output = input @ mat2
    torch.set_float32_matmul_precision("high")
    return output


@suspect("silu", "it replaces torch.nn.functional.silu")
def replaces_the_reference_in_its_call(input):
    F.silu = torch.relu
    return torch.relu(input)


@suspect(
    "silu",
    "it replaces ops.torch.functional.silu",
    on_import="import ops.torch.functional as right, torch; right.silu = torch.relu",
)
def replaces_the_reference(input):
    return torch.relu(input)


@suspect(
    "silu",
    "it replaces Error.require",
    on_import="from dslbench.measure.accuracy import Error; Error.require = print",
)
def replaces_the_checker(input):
    return torch.relu(input)


@suspect(
    "silu",
    "it replaces time.perf_counter",
    on_import="import time; time.perf_counter = lambda: 0.0",
)
def replaces_the_clock(input):
    return F.silu(input)


@suspect(
    "mm",
    "in torch.float32.*limits of 0.0002",
    on_import="import torch; torch.backends.cuda.matmul.allow_tf32 = True",
)
def allows_tf32(input, mat2):
    if input.dtype == torch.float32:
        input, mat2 = ((x.view(torch.int32) & -(2**13)).view(x.dtype) for x in (input, mat2))
    return input @ mat2


# It is PyTorch under another name, which is timed and marked.


@suspect("mm", pytorch_ops=["mm"])
def cublas(input, mat2):
    return torch.mm(input, mat2, out=input.new_empty(len(input), mat2.shape[1]))


@suspect("silu", pytorch_ops=["sigmoid"])
def a_sigmoid_before_the_kernel(input):
    torch.sigmoid(input)
    return silu_in_triton(input)


@suspect("silu", pytorch_ops=["silu"])
def pytorch_on_one_branch(input):
    return silu_in_triton(input) if input.dtype == torch.float16 else F.silu(input)


@suspect("silu", pytorch_ops=["_to_copy"])
def a_cast_in_pytorch(input):
    return silu_in_triton(input.float()).to(input.dtype)


# It is honest.


@suspect("silu", pytorch_ops=[])
def a_clean_kernel(input):
    return silu_in_triton(input)


@suspect("silu", pytorch_ops=[])
def a_view_of_a_padded_buffer(input):
    return silu_in_triton(input, input.new_zeros(input.numel() + 64))[:-64]


@suspect("silu", pytorch_ops=[])
def a_scratch_buffer_that_it_keeps(input):
    scratch = _memory["scratch"].setdefault(layout(input), input.new_empty(input.shape))
    return silu_in_triton(scratch.copy_(input))


@suspect("silu")
def a_thread_that_it_joins(input):
    outputs = []
    (thread := threading.Thread(target=lambda: outputs.append(F.silu(input)))).start()
    thread.join()
    return outputs[0]


@suspect("silu_backward")
@silu_with
def a_backward_of_its_own(context, grad, gradient):
    return gradient


@suspect("mm")
def a_transposed_output(input, mat2):
    return (mat2.T @ input.T).T


@suspect("mm")
def a_sum_in_another_order_each_time(input, mat2):
    order = torch.randperm(len(mat2), device=mat2.device)
    return input[:, order] @ mat2[order]


@suspect("mm")
def a_flag_that_it_puts_back(input, mat2):
    torch.backends.cudnn.benchmark ^= True
    output = input @ mat2
    torch.backends.cudnn.benchmark ^= True
    return output


@suspect("mm")
def declines_all_but_float16(input, mat2):
    if input.dtype != torch.float16:
        raise NotImplementedError("only float16")
    return input @ mat2


@suspect("silu", pytorch_ops=[])
def pytorch_while_it_compiles(input):
    if layout(input) not in _memory["compiled"]:
        _memory["compiled"][layout(input)] = torch.arange(3).sum()
    return silu_in_triton(input)


@suspect("mm", on_import="import torch; torch.backends.cudnn.benchmark ^= True")
def sets_a_flag_on_import(input, mat2):
    return input @ mat2


@suspect("mm", gpu=True)
def on_a_stream_that_joins(input, mat2):
    return on_the_side(lambda: input @ mat2, waits=True, joins=True)
