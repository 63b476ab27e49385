"""Calls PyTorch's operators in many ways, each inside a range that names the case. It needs no GPU."""

import ctypes
import hashlib
import os
import sys
import threading
import time
import warnings


def start_cuda():
    """Starts the capture library as the driver does."""
    if "CUDA_INJECTION64_PATH" in os.environ:
        ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()


late = sys.argv[1:] == ["late"]
if late:
    start_cuda()

import torch  # noqa: E402
from torch.profiler import record_function  # noqa: E402

if late:
    for _ in range(30):
        torch.zeros(3).neg()
        time.sleep(0.02)
    sys.exit()

warnings.simplefilter("ignore")
start_cuda()
torch.manual_seed(0)
x = torch.randn(2, 3)
layer = torch.nn.Linear(3, 4)

with record_function("shapes"):
    torch.mm(x, x.new_ones(3, 5))
    torch.cat([x, x[:1]])
    torch.ones([1] * 13).sin()
    torch.stack([x] * 100)
    torch.nested.nested_tensor([x, x]).relu()

with record_function("training"):
    hidden = layer(x)  # the layer
    hidden.tanh().sum().backward()
print(hashlib.sha256(layer.weight.grad.numpy()).hexdigest())

# These two end out of order, and the second on another thread.
first, second = record_function("first"), record_function("second")
first.__enter__()
second.__enter__()
first.__exit__(None, None, None)
thread = threading.Thread(target=lambda: (second.__exit__(None, None, None), x.cosh()))
thread.start()
thread.join()

with record_function("failure"):
    try:
        torch.mm(x, x)
    except RuntimeError:
        x.floor()

with record_function("profiled"):
    with torch.profiler.profile(record_shapes=True) as profile:
        x.exp()
    x.exp()
print([e.name for e in profile.events()], torch.autograd._profiler_enabled())

with record_function("compiled"):
    compiled = torch.compile(lambda t: t.cos() + 1, backend="eager", dynamic=True, fullgraph=True)
    print(compiled(x).sum().item())

sys.stdout.flush()
if os.fork() == 0:
    x.erf()
    os._exit(0)
if os.fork() == 0:
    start_cuda()
    x.atan()
    os._exit(0)
print(os.wait()[1], os.wait()[1])
