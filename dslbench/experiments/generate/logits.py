"""Check a model's logits against the stock model's, through prefill and cached steps."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from dslbench.experiments.generate import Agreement
from dslbench.measure.accuracy import limits_for, measure_error, reference_dtype
from dslbench.results.records import Errors
from modules import Decoder

MOST_CACHED_STEPS = 8
# It differs between architectures, and between releases of transformers.
_CACHE_NAMES = ("cache", "past_key_values", "cache_params")


class LogitCheck:
    """The reference is the stock model in a wider dtype, and its own error sets the limits."""

    def __init__(self, stock: Any, ids: Tensor, mask: Tensor, cached_steps: int) -> None:
        self._ids, self._mask, self._steps = ids, mask, cached_steps
        self._tokens: list[Tensor] = []
        with _upcast(stock, reference_dtype(stock.dtype)):
            self._reference = self._logits(stock)
        if self._reference.isnan().any():
            raise ValueError("the stock model's logits are NaN in the reference's dtype")
        self._stock = self._logits(stock)

    def run(self, model: Any) -> Agreement:
        """Return the agreement at every position, or raise `CheckError`."""
        return self._compare(self._logits(model), slice(None))

    def run_decoder(self, decoder: Decoder) -> Agreement:
        """The same from each prompt's last position on. A decoder gives no earlier logits."""
        logits = [decoder.prefill(self._ids, self._mask)]
        logits += [decoder.step(tokens[:, 0]) for tokens in self._tokens[:-1]]
        prompt_ends = self._mask.sum(1).cumsum(0) - 1
        steps = torch.arange(int(self._mask.sum()), len(self._reference), device=self._mask.device)
        return self._compare(torch.cat(logits), torch.cat([prompt_ends, steps]))

    def _compare(self, logits: Tensor, positions: Tensor | slice) -> Agreement:
        reference, stock = self._reference[positions], self._stock[positions]
        limits = limits_for(stock.dtype, measure_error(stock, reference))
        error = measure_error(logits, reference)
        error.require(limits)
        same_token = logits.argmax(-1) == reference.argmax(-1)
        return Agreement(
            error=Errors(max=error.max, rms=error.rms),
            limits=limits,
            top_token_agreement=same_token.double().mean().item(),
            positions=len(logits),
            cached_steps=self._steps,
        )

    @torch.no_grad()
    def _logits(self, model: Any) -> Tensor:
        """[positions, vocabulary]. Every model is fed the tokens that the reference chose."""
        ids, mask, logits = self._ids, self._mask, []
        cache: dict[str, Any] = {}
        for step in range(1 + self._steps):
            places = (mask.cumsum(-1) - 1).clamp(min=0)[:, -ids.shape[1] :]
            output = model(ids, attention_mask=mask, position_ids=places, use_cache=True, **cache)
            logits.append(output.logits[mask[:, -ids.shape[1] :].bool()])
            if step == len(self._tokens):
                self._tokens.append(output.logits[:, -1:].argmax(-1))
            ids = self._tokens[step]
            mask = torch.cat([mask, torch.ones_like(ids)], dim=1)
            name = next(name for name in _CACHE_NAMES if name in output)
            cache = {name: output[name]}
        return torch.cat(logits)


@contextlib.contextmanager
def _upcast(model: Any, dtype: torch.dtype) -> Iterator[None]:
    """Widen each module's weights only while it runs, so that the model need not fit twice."""
    narrow: dict[nn.Parameter, Tensor] = {}

    def widen(module: nn.Module, args: Any, kwargs: dict[str, Any]) -> tuple[Any, Any]:
        # Eager attention takes its softmax in float32, where float64's least is infinite.
        if isinstance(mask := kwargs.get("attention_mask"), Tensor) and mask.is_floating_point():
            kwargs["attention_mask"] = mask.clamp(min=torch.finfo(torch.float32).min / 2)
        for parameter in module.parameters(recurse=False):
            if parameter.is_floating_point():
                narrow[parameter], parameter.data = parameter.data, parameter.data.to(dtype)
        return args, kwargs

    def put_back(module: nn.Module, *_: object) -> None:
        for parameter in module.parameters(recurse=False):
            parameter.data = narrow.pop(parameter, parameter.data)

    with contextlib.ExitStack() as hooks:
        # The grouped product, which experts use by default, has no float64.
        hooks.callback(model.set_experts_implementation, model.get_experts_implementation())
        model.set_experts_implementation("eager")
        for module in model.modules():
            hooks.enter_context(module.register_forward_pre_hook(widen, with_kwargs=True))
            hooks.enter_context(module.register_forward_hook(put_back, always_call=True))
        yield
