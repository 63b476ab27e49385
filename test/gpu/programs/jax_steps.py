"""JAX, which sends ranges unasked for each of its compiler's passes and each kernel."""

import os

import jax
import jax.numpy as jnp

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # other tests share the GPU


@jax.jit
def train_step(w: jax.Array, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    loss, gradient = jax.value_and_grad(lambda w: (jnp.tanh(x @ w) ** 2).mean())(w)
    return w - 0.1 * gradient, loss


w, x = jnp.eye(256), jnp.ones((128, 256))
for _ in range(10):
    w, loss = train_step(w, x)
    float(loss)
