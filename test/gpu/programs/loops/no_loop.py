"""Analyses one table of numbers, from top to bottom. It has no loop."""

import json

import torch

ROWS = 200_000

table = torch.randn(ROWS, 256, device="cuda")
target = table[:, :8].sum(1, keepdim=True) + 0.1 * torch.randn(ROWS, 1, device="cuda")
table = (table - table.mean(0)) / table.std(0)
covariance = table.T @ table / ROWS
weights = torch.linalg.solve(covariance + 1e-3 * torch.eye(256, device="cuda"), table.T @ target / ROWS)
errors = (table @ weights - target).flatten()
print("largest weights:", weights.flatten().abs().topk(8).indices.tolist())
print("median error:", errors.abs().median().item())
print("errors:", torch.histc(errors, 10).tolist())
print("strongest frequency:", torch.fft.rfft(errors).abs().argmax().item())
print("share of the worst tenth:", (errors.square().sort().values[-ROWS // 10 :].sum() / errors.square().sum()).item())
print(json.dumps({"steps": 0}))
