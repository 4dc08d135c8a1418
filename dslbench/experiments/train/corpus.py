"""The text to train on, as tokens. Each default has a stand-in that needs no network."""

import contextlib
import functools
import hashlib
import http.client
import sys
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import huggingface_hub
import numpy as np
from transformers import AutoTokenizer, ByT5Tokenizer

from dslbench.errors import UsageError, one_line
from dslbench.experiments.train import TrainOptions
from dslbench.measure.hub import quiet_hub
from ops.shared.tuning.cache import cache_folder

SHAKESPEARE_URL = (
    "https://raw.githubusercontent.com/karpathy/char-rnn/master/data/tinyshakespeare/input.txt"
)
SHAKESPEARE_SHA256 = "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed"
GPT2 = "openai-community/gpt2"
_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Corpus:
    text: str
    """Its name."""
    sha256: str
    tokenizer: str
    vocabulary: int
    training: np.ndarray
    validation: np.ndarray


@functools.cache
def load_corpus(options: TrainOptions) -> Corpus:
    """The first nine tenths of the tokens are for training, and the last for validation."""
    log: list[str] = []  # It waits for the end, so that a refusal is the only line.
    name, text = _default_text(log) if options.text is None else _read(Path(options.text))
    named = options.tokenizer
    tokenizer_name, tokenizer = _default_tokenizer(log) if named is None else _tokenizer(named)
    tokens = np.array(tokenizer.encode(text, add_special_tokens=False, verbose=False))
    held_out, window = len(tokens) // 10, options.context + 1
    if held_out < window:
        raise UsageError(
            f"{name} is too short to train on: it has {len(tokens)} tokens and needs "
            f"{10 * window}, so that its last tenth holds one sequence; give a longer "
            f"--train-text, or a --train-context below {options.context}"
        )
    log.append(f"Training on {name}, with the tokenizer {tokenizer_name}.")
    print(*log, sep="\n", file=sys.stderr)
    parts = tokens[:-held_out], tokens[-held_out:]
    return Corpus(name, _sha256(text.encode()), tokenizer_name, len(tokenizer), *parts)


def _read(path: Path) -> tuple[str, str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path} is not UTF-8, at line {line}; save it as UTF-8") from error
    if "\0" in text:
        raise UsageError(f"{path} holds NUL bytes, as UTF-16 or binary data does; save it as UTF-8")
    return path.name, text


def _default_text(log: list[str]) -> tuple[str, str]:
    try:
        return "Tiny Shakespeare", _shakespeare().decode()
    except (OSError, http.client.HTTPException) as error:
        log.append(f"Tiny Shakespeare is out of reach ({one_line(error)}).")
        return "Python's language reference", "\n".join(topics.values())


def _shakespeare() -> bytes:
    path = cache_folder() / "tiny-shakespeare.txt"
    with contextlib.suppress(OSError):
        if _sha256(content := path.read_bytes()) == SHAKESPEARE_SHA256:
            return content
    if huggingface_hub.is_offline_mode():
        raise OSError("HF_HUB_OFFLINE is set")
    with urllib.request.urlopen(SHAKESPEARE_URL, timeout=_TIMEOUT_SECONDS) as response:
        content = response.read()
    if _sha256(content) != SHAKESPEARE_SHA256:
        raise OSError("the download has the wrong checksum")
    with contextlib.suppress(OSError):  # Then the next run downloads it again.
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return content


def _tokenizer(name: str, **where: bool) -> tuple[str, Any]:
    try:
        with quiet_hub():
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **where)
        if not tokenizer.encode("text", add_special_tokens=False):
            raise ValueError("it has no vocabulary")
    except Exception as error:
        raise UsageError(
            f"cannot load tokenizer {name!r} ({one_line(error)[:200]}); give a Hugging Face id "
            "or a local folder"
        ) from error
    return name, tokenizer


def _default_tokenizer(log: list[str]) -> tuple[str, Any]:
    with contextlib.suppress(UsageError):
        return _tokenizer(GPT2, local_files_only=True)
    try:
        # One request first, since transformers would retry for a long time.
        url = huggingface_hub.hf_hub_url(GPT2, "config.json")
        huggingface_hub.get_hf_file_metadata(url, timeout=_TIMEOUT_SECONDS)
        return _tokenizer(GPT2)
    except Exception as error:
        log.append(f"GPT-2's tokenizer is out of reach ({one_line(error)[:100]}).")
        return "ByT5 (a token a byte)", ByT5Tokenizer()


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
