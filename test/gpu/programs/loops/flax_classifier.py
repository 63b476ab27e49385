"""Trains a text classifier with flax and optax, on texts in order of length.

The fault that --ragged plants is that batches are not padded, so each new length is compiled.
"""

import sys

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from stopwatch import MeanStopwatch

BATCH, STEPS, WIDTH = 8192, 200, 4096
VOCABULARY, CLASSES, LENGTHS = 30000, 16, [16, 20, 24, 28, 32]


class Classifier(nn.Module):
    @nn.compact
    def __call__(self, tokens):
        present = (tokens > 0)[..., None]
        x = (nn.Embed(VOCABULARY, 128)(tokens) * present).sum(1) / present.sum(1)
        for _ in range(4):
            x = nn.gelu(nn.Dense(WIDTH, dtype=jnp.bfloat16)(x))
        return nn.Dense(CLASSES, dtype=jnp.bfloat16)(x).astype(jnp.float32)


def load(length):
    tokens = np.random.default_rng(length).integers(1, VOCABULARY, (BATCH, length), np.int32)
    if "--ragged" not in sys.argv:
        tokens = np.pad(tokens, [(0, 0), (0, max(LENGTHS) - length)])
    return jax.device_put((tokens, tokens[:, 0] % CLASSES))


model, optimizer = Classifier(), optax.adamw(1e-4)


@jax.jit
def initialize(tokens):
    params = model.init(jax.random.key(0), tokens)
    return params, optimizer.init(params)


@jax.jit(donate_argnums=0)
def train_step(state, tokens, labels):
    def loss_of(params):
        return optax.softmax_cross_entropy_with_integer_labels(model.apply(params, tokens), labels).mean()

    params, moments = state
    updates, moments = optimizer.update(jax.grad(loss_of)(params), moments, params)
    return optax.apply_updates(params, updates), moments


batches = [load(length) for length in LENGTHS]
state = initialize(batches[0][0])
watch = MeanStopwatch(lambda: jax.block_until_ready(state))
for step in range(STEPS):
    watch.step()
    state = train_step(state, *batches[step * len(batches) // STEPS])
watch.report()
