"""Small models that between them have every feature that `set_backend` serves."""

import copy

import torch
import transformers

from tests.support import DEVICE

SHAPE = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 64,
    "initializer_range": 0.3,
    "max_position_embeddings": 64,
    "eos_token_id": None,
}
SCALED = {"rope_theta": 100.0, "factor": 4.0, "original_max_position_embeddings": 16}
FEATURES = {
    "llama": {
        "attention_bias": True,
        "mlp_bias": True,
        "rope_parameters": SCALED
        | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0},
    },
    "mistral": {"sliding_window": 3},
    "qwen2": {
        "tie_word_embeddings": True,
        "num_hidden_layers": 2,
        "use_sliding_window": True,
        "sliding_window": 3,
        "max_window_layers": 1,
    },
    "qwen3": {"head_dim": 12, "rope_parameters": SCALED | {"rope_type": "yarn"}},
}
GEMMA = {
    "num_hidden_layers": 2,
    "layer_types": ["sliding_attention", "full_attention"],
    "sliding_window": 3,
    "head_dim": 12,
    "query_pre_attn_scalar": 5,
    "attn_logit_softcapping": 1.5,  # Gemma 3 has this setting too, and does not use it.
    "final_logit_softcapping": 4.0,
}
LONGROPE = {
    "rope_type": "longrope",
    "rope_theta": 100.0,
    "partial_rotary_factor": 0.75,
    "short_factor": [1.0, 1.5, 2.0],
    "long_factor": [3.0, 5.0, 8.0],
}
OTHERS = {
    "gemma2": GEMMA,
    "gemma3_text": GEMMA
    | {
        "rope_parameters": {
            "sliding_attention": {"rope_type": "default", "rope_theta": 10.0},
            "full_attention": {"rope_type": "linear", "rope_theta": 1000.0, "factor": 2.0},
        }
    },
    "phi3": {
        "sliding_window": 3,
        "pad_token_id": None,
        "resid_pdrop": 0.1,
        "original_max_position_embeddings": 16,
        "rope_parameters": LONGROPE,
    },
    "olmo2": {"attention_bias": True},
    "granite": {
        "attention_bias": True,
        "attention_multiplier": 0.2,
        "embedding_multiplier": 3.0,
        "residual_multiplier": 0.4,
        "logits_scaling": 2.0,
    },
    "smollm3": {
        "num_hidden_layers": 2,
        "no_rope_layers": [1, 0],
        "use_sliding_window": True,
        "sliding_window": 3,
        "pad_token_id": None,
        "bos_token_id": None,
    },
    "mixtral": {"sliding_window": 3, "num_local_experts": 4, "intermediate_size": 24},
    "qwen3_moe": {
        "num_hidden_layers": 2,
        "mlp_only_layers": [1],
        "moe_intermediate_size": 24,
        "num_experts": 4,
        "num_experts_per_tok": 2,
        "use_sliding_window": True,
        "sliding_window": 3,
    },
}


def tiny(family, dtype=torch.float32, attention=None, **changes):
    attention = attention or ("eager" if family == "gemma2" else "sdpa")
    if family == "gpt2":
        shape = {"n_embd": 32, "n_layer": 1, "n_head": 2, "vocab_size": 64, "n_positions": 64}
        config = transformers.GPT2Config(**shape, bos_token_id=None, eos_token_id=None)
    else:
        features = copy.deepcopy((FEATURES | OTHERS)[family])
        config = transformers.AutoConfig.for_model(family, **SHAPE | features | changes)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    for parameter in model.parameters():
        if parameter.ndim == 1:  # Biases start at 0 and norms at 1, where a loss would not show.
            parameter.data += 0.3 * torch.randn_like(parameter)
    return model.to(DEVICE, dtype).eval()


def batch(lengths=(6, 4)):
    """Token ids and the mask of their left padding."""
    width = max(lengths)
    mask = torch.tensor([[0] * (width - n) + [1] * n for n in lengths], device=DEVICE)
    return torch.randint_like(mask, 1, 64) * mask, mask
