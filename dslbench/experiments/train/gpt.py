"""A GPT in GPT-2's layout: norms first, learned positions, and an output tied to the embedding."""

import torch.nn.functional as F
from torch import Tensor, nn

from dslbench.experiments.train import TrainOptions


class Block(nn.Module):
    LINEAR_LAYERS = ("qkv", "out", "up", "down")

    def __init__(self, d_model: int, options: TrainOptions) -> None:
        super().__init__()
        self.heads = options.heads
        self.attention_norm = nn.LayerNorm(d_model)
        self.qkv = nn.Linear(d_model, 3 * d_model)
        self.out = nn.Linear(d_model, d_model)
        self.feed_forward_norm = nn.LayerNorm(d_model)
        self.up = nn.Linear(d_model, options.expansion * d_model)
        self.down = nn.Linear(options.expansion * d_model, d_model)
        self.dropout = nn.Dropout(options.dropout)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.dropout(self.out(self._attend(self.attention_norm(x))))
        return x + self.dropout(self.down(F.gelu(self.up(self.feed_forward_norm(x)))))

    def _attend(self, x: Tensor) -> Tensor:
        qkv = self.qkv(x).unflatten(-1, (3, self.heads, -1))  # [B, S, 3, H, D]
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        dropout = self.dropout.p if self.training else 0
        mixed = F.scaled_dot_product_attention(query, key, value, dropout_p=dropout, is_causal=True)
        return mixed.transpose(1, 2).flatten(2)


class GPT(nn.Module):
    def __init__(self, d_model: int, vocabulary: int, options: TrainOptions) -> None:
        super().__init__()
        self.tokens = nn.Embedding(vocabulary, d_model)
        self.positions = nn.Embedding(options.context, d_model)
        self.dropout = nn.Dropout(options.dropout)
        self.blocks = nn.Sequential(*(Block(d_model, options) for _ in range(options.layers)))
        self.norm = nn.LayerNorm(d_model)
        for module in self.modules():
            if isinstance(module, (nn.Embedding, nn.Linear)):
                nn.init.normal_(module.weight, std=0.02)
            if isinstance(module, nn.Linear):
                nn.init.zeros_(module.bias)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.dropout(self.tokens(ids) + self.positions.weight[: ids.shape[1]])
        return F.linear(self.norm(self.blocks(x)), self.tokens.weight)

    def loss(self, windows: Tensor) -> Tensor:
        """Of predicting each token of [B, S + 1] from those before it."""
        return F.cross_entropy(self(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())
