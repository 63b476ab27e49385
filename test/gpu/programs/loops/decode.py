"""Generates text token by token. The fault is that a batch of one gives kernels far shorter than their launches."""

import torch
from stopwatch import Stopwatch
from transformers import LlamaConfig, LlamaForCausalLM

STEPS = 120

config = LlamaConfig(
    hidden_size=512, intermediate_size=1536, num_hidden_layers=6, num_attention_heads=8, attn_implementation="eager"
)
model = LlamaForCausalLM(config).to("cuda", torch.bfloat16).eval()
text = []
watch = Stopwatch()
with torch.inference_mode():
    output = model(torch.randint(config.vocab_size, (1, 64), device="cuda"), use_cache=True)
    token = output.logits[:, -1:].argmax(-1)
    for _ in range(STEPS):
        watch.step()
        output = model(token, past_key_values=output.past_key_values, use_cache=True)
        token = output.logits[:, -1:].argmax(-1)
        text.append(token.item())
watch.report()
