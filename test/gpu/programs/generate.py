"""Hugging Face's generate, on a small GPT-2 with random weights."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel

model = GPT2LMHeadModel(GPT2Config(n_layer=4, n_embd=256, n_head=4, attn_implementation="eager")).cuda().half().eval()
prompt = torch.randint(1000, (1, 16), device="cuda")
for name, tokens in [("warm up", 2), ("generate", 40)]:
    with torch.cuda.nvtx.range(name):
        model.generate(prompt, max_new_tokens=tokens, min_new_tokens=tokens, do_sample=False, pad_token_id=0)
        torch.cuda.synchronize()
