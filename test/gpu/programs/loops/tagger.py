"""The transformer that several of these programs train."""

import torch
from torch import nn

VOCABULARY, WIDTH, TAGS = 8192, 1024, 64


class Tagger(nn.Module):
    def __init__(self, layers):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        layer = nn.TransformerEncoderLayer(WIDTH, 16, 4 * WIDTH, 0.0, "gelu", batch_first=True, norm_first=True)
        self.encoder = nn.TransformerEncoder(layer, layers, nn.LayerNorm(WIDTH), enable_nested_tensor=False)
        self.head = nn.Linear(WIDTH, TAGS)

    def forward(self, tokens):
        """Returns the loss."""
        with torch.autocast("cuda", torch.bfloat16):
            logits = self.head(self.encoder(self.embedding(tokens)))
            return nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten() % TAGS)


def batch(size, length):
    return torch.randint(VOCABULARY, (size, length), device="cuda")
