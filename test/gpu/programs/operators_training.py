"""Trains a small transformer, and prints a digest of its weights. The tests find lines by their comments."""

import hashlib
import os

os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

WIDTH, WORDS, STEPS = 128, 512, 6
device = "cuda" if torch.cuda.is_available() else "cpu"


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 2


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.project = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        normal = self.norm(x)  # the norm
        q, k, v = self.project(normal).unflatten(-1, (3, 4, -1)).permute(2, 0, 3, 1, 4)
        x = x + F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        hidden = F.gelu(self.up(x))  # the activation
        return x + self.down(hidden)


def gate(x):
    opened = torch.sigmoid(x)  # the checkpointed gate
    return x * opened


def gate_again(x):
    opened = torch.tanh(x)  # the reentrant gate
    return x * opened


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS)
        self.blocks = nn.Sequential(*[Block() for _ in range(3)])

    def forward(self, tokens):
        x = self.blocks(self.embed(tokens))
        x = checkpoint(gate, x, use_reentrant=False)
        x = checkpoint(gate_again, x, use_reentrant=True)
        x = Double.apply(x)  # the custom function
        return self.head(x)


torch.use_deterministic_algorithms(True)
torch.utils.deterministic.fill_uninitialized_memory = False
torch.manual_seed(0)
model = Model().to(device)
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(STEPS):
    for _ in range(2):
        tokens = torch.randint(WORDS, (8, 65), device=device)
        loss = F.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()  # the backward pass
    nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimizer.step()
    optimizer.zero_grad()
weights = torch.cat([p.detach().flatten() for p in model.parameters()])
print(hashlib.sha256(weights.cpu().numpy()).hexdigest())
