"""Models by name: a Hugging Face id, a local folder, or a built-in shape with random weights."""

import contextlib
import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer
from transformers.utils import cached_file

from dslbench.errors import UsageError, one_line, require_known
from dslbench.experiments.generate import TRANSFORMERS, GenerateRecord
from dslbench.measure import ceilings
from dslbench.measure.hub import quiet_hub
from modules.decoding.footprint import cached_features
from modules.decoding.support import obstacle

# The first layer has no residual to add, and so other kernels than the second.
_SHALLOW_LAYERS = 2
_TINY = {
    "hidden_size": 64,
    "intermediate_size": 160,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 512,
    # Peaked attention. With flat attention, a model passes its check without positions.
    "initializer_range": 0.2,
}
_LLAMA_3 = {
    "model_type": "llama",
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "max_position_embeddings": 8192,
    "rms_norm_eps": 1e-5,
    "rope_parameters": {"rope_type": "default", "rope_theta": 500000.0},
}
RANDOM_MODELS: dict[str, dict[str, Any]] = {
    "random:tiny": {"model_type": "llama", **_TINY},
    "random:tiny-moe": {
        "model_type": "qwen3_moe",
        **_TINY,
        "moe_intermediate_size": 32,
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "norm_topk_prob": True,
    },
    "random:llama-1b": {
        **_LLAMA_3,
        "hidden_size": 2048,
        "intermediate_size": 8192,
        "num_hidden_layers": 16,
        "tie_word_embeddings": True,
    },
    "random:llama-8b": {
        **_LLAMA_3,
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_hidden_layers": 32,
    },
}


@dataclass(frozen=True, eq=False)
class LanguageModel:
    model: Any
    tokenizer: Any
    revision: str | None

    def encode(self, prompts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Token ids padded on the left, and their attention mask."""
        rows = [self.tokenizer.encode(prompt) for prompt in prompts]
        if not all(rows):
            raise UsageError(f"prompt {rows.index([]) + 1} is empty")
        width = max(map(len, rows))
        ids = [[0] * (width - len(row)) + row for row in rows]
        mask = [[0] * (width - len(row)) + [1] * len(row) for row in rows]
        device = self.model.device
        return torch.tensor(ids, device=device), torch.tensor(mask, device=device)

    def complete(self, prompt: str, continuation: list[int]) -> str:
        """The prompt and its continuation as text."""
        if isinstance(self.tokenizer, _WordHasher):
            return prompt + "".join(f" <{token}>" for token in continuation)
        # Together, because a token's leading space can depend on the token before it.
        tokens = self.tokenizer.encode(prompt) + continuation
        return self.tokenizer.decode(tokens, skip_special_tokens=True)


@dataclass(frozen=True)
class _WordHasher:
    """An offline tokenizer for random weights: a token for each word or punctuation mark."""

    vocabulary: int

    def encode(self, text: str) -> list[int]:
        words = re.findall(r"\w+|\S", text)
        return [zlib.crc32(word.encode(errors="replace")) % self.vocabulary for word in words]


def is_random(name: str) -> bool:
    return name.startswith("random:")


def blank_record(name: str, dtype: str | None, device: str, length: int) -> GenerateRecord:
    dtype = dtype or ("float32" if device == "cpu" else "bfloat16")
    random = is_random(name)
    return GenerateRecord(model=name, random_weights=random, dtype=dtype, max_new_tokens=length)


def check_model(name: str) -> None:
    """Refuse a name that will not load, without reading its weights."""
    if is_random(name):
        require_known("model", [name], RANDOM_MODELS)
        return
    with _loading(name):
        config = _config(name)
        if type(config) not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
            raise ValueError(f"{config.model_type} is not a causal language model")
        if not _tokenizer(name).encode("text"):
            raise ValueError("it has no tokenizer")
        folder = Path(name)
        if folder.is_dir() and not [*folder.glob("*.safetensors"), *folder.glob("*.bin")]:
            raise ValueError("the folder holds no weights")


def skeleton(name: str) -> Any:
    """The model's modules with no weights, which takes no time."""
    with _loading(name), torch.device("meta"):
        return AutoModelForCausalLM.from_config(_config(name), trust_remote_code=False)


def shallow(name: str, dtype: str, device: str) -> LanguageModel:
    """Its first layers with random weights. They make the calls that the whole model does."""
    config = _config(name)
    config.num_hidden_layers = min(config.num_hidden_layers, _SHALLOW_LAYERS)
    return LanguageModel(_with_random_weights(config, dtype, device), _tokenizer(name), None)


def _with_random_weights(config: Any, dtype: str, device: str) -> Any:
    with torch.device(device):
        how = {"dtype": getattr(torch, dtype), "trust_remote_code": False}
        return AutoModelForCausalLM.from_config(config, **how).eval()


def least_bytes(model: Any, dtype: str, loop: str | None, positions: int) -> int:
    """A skeleton's weights, and the cache that the decode loop sets aside for all `positions`."""
    cached = 0 if loop == TRANSFORMERS or obstacle(model) else positions * cached_features(model)
    return (model.num_parameters() + cached) * getattr(torch, dtype).itemsize


def _tokenizer(name: str) -> Any:
    if is_random(name):
        return _WordHasher(_config(name).vocab_size)
    return AutoTokenizer.from_pretrained(name, trust_remote_code=False)


def _config(name: str) -> Any:
    if is_random(name):
        require_known("model", [name], RANDOM_MODELS)
        return AutoConfig.for_model(**RANDOM_MODELS[name], bos_token_id=None, eos_token_id=None)
    return AutoConfig.from_pretrained(name, trust_remote_code=False)


def load_model(name: str, dtype: str, device: str, seed: int) -> LanguageModel:
    check_model(name)
    if device != "cpu":
        ceilings.bandwidth()  # While there is room for it.
    torch.manual_seed(seed)
    if is_random(name):
        model = _with_random_weights(_config(name), dtype, device)
        if name.startswith("random:tiny"):  # With weights of 1, a norm that ignores its own passes.
            for weight in (one for key, one in model.named_parameters() if "norm" in key):
                weight.data.uniform_(0.5, 1)
        return LanguageModel(model, _tokenizer(name), revision=None)
    with _loading(name):
        tokenizer = _tokenizer(name)
        # transformers' default attention drops the cap that such a model was trained with.
        capped = getattr(_config(name), "attn_logit_softcapping", None)
        how = {"attn_implementation": "eager"} if capped else {}
        model, found = AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, trust_remote_code=False, output_loading_info=True, **how
        )
        if missing := sorted(found["missing_keys"]):  # transformers would make them up.
            raise ValueError(f"its files lack {len(missing)} of its weights, such as {missing[0]}")
        # The Hub's cache keeps a model's files in a folder that is named after their commit.
        folder = Path(cached_file(name, "config.json")).parent
        revision = None if Path(name).is_dir() else folder.name
    return LanguageModel(model.to(device).eval(), tokenizer, revision)


@contextlib.contextmanager
def _loading(name: str) -> Iterator[None]:
    """Turn the many errors of transformers and of the Hub into one line."""
    try:
        with quiet_hub():
            yield
    except Exception as error:
        raise UsageError(
            f"cannot load model {name!r} ({one_line(error)[:200]}); give a Hugging Face id, "
            f"a local folder, or one of {', '.join(RANDOM_MODELS)}"
        ) from error
