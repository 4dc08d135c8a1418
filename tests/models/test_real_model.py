"""A pretrained model, which is downloaded once."""

import json

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import ops
from tests.support import BACKENDS, python

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The capital of France is"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def stock_text():
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    inputs = tokenizer(PROMPT, return_tensors="pt")
    (tokens,) = model.generate(**inputs, max_new_tokens=3, do_sample=False)
    text = tokenizer.decode(tokens, skip_special_tokens=True)
    assert text.startswith(f"{PROMPT} Paris")
    return text


@pytest.mark.parametrize("name", [name for name in BACKENDS if name in ops.available_backends()])
def test_infer_gives_the_stock_models_text(name, stock_text):
    options = f"--model {MODEL} --max-new-tokens 3 --dtype float32 --backend {name}"
    result = python("infer.py", "--prompts", PROMPT, *options.split())
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["strings"] == [stock_text]
