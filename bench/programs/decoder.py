"""A model server's decoding: a Llama of a billion random weights serves 8 requests, with one CUDA graph for a token."""

import torch
from torch import nn
from torch.nn import functional

WIDTH, HEADS, LAYERS, VOCABULARY = 2048, 32, 16, 128256
REQUESTS, CONTEXT = 8, 512


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.merge = nn.Linear(WIDTH, WIDTH, bias=False)
        self.widen = nn.Linear(WIDTH, 8 * WIDTH, bias=False)
        self.narrow = nn.Linear(4 * WIDTH, WIDTH, bias=False)
        self.cache = nn.Buffer(torch.randn(2, REQUESTS, HEADS, CONTEXT, WIDTH // HEADS))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        query, key, value = self.project(functional.rms_norm(x, [WIDTH])).view(REQUESTS, 3, HEADS, 1, -1).unbind(1)
        keys, values = self.cache
        keys[:, :, -1:].copy_(key)
        values[:, :, -1:].copy_(value)
        x = x + self.merge(functional.scaled_dot_product_attention(query, keys, values).flatten(1))
        gate, wide = self.widen(functional.rms_norm(x, [WIDTH])).chunk(2, dim=1)
        return x + self.narrow(functional.silu(gate) * wide)


class Decoder:
    @torch.no_grad()
    def __init__(self) -> None:
        with torch.device("cuda"):
            layers = [Layer().bfloat16() for _ in range(LAYERS)]
            self.model = nn.Sequential(*layers, nn.Linear(WIDTH, VOCABULARY, bias=False, dtype=torch.bfloat16))
            self.state = torch.randn(REQUESTS, WIDTH, dtype=torch.bfloat16)
        self.model(self.state)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.tokens = self.model(self.state).argmax(1)
        for _ in range(20):
            self.decode()

    def decode(self) -> None:
        self.graph.replay()
        self.tokens.tolist()


if __name__ == "__main__":
    decoder = Decoder()
    for _ in range(2000):
        decoder.decode()
