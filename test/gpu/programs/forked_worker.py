"""Has multiprocessing fork a worker, which leaves by _exit right after it has waited for 100 kernels."""

import multiprocessing

import torch


def work() -> None:
    x = torch.ones(8, device="cuda")
    with torch.cuda.nvtx.range("worker"):
        for _ in range(100):
            x.neg_()
    print(x[0].item())


worker = multiprocessing.get_context("fork").Process(target=work)
worker.start()
worker.join()
