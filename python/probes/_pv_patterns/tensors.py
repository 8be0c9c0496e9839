"""The problem as torch tensors."""

from collections.abc import Callable

import torch

from .problem import Matrix, Problem

Launch = Callable[[tuple[torch.Tensor, ...], int], None]
"""Takes Q, K, V and O, and a CUDA stream."""


def operands(problem: Problem, v_major: str, fault: str, device: str) -> tuple[torch.Tensor, ...]:
    """Q, K, V in the major mode asked for, and a poisoned O."""
    q, k, v = (
        torch.from_numpy(matrix).to(device, torch.bfloat16) for matrix in (problem.q, problem.k, problem.v)
    )
    by_major = {"mn": v, "k": v.T.contiguous().T}
    v = by_major.pop(v_major)
    if fault == "wrong_major":
        # `as_strided` relabels memory and moves nothing: an easy slip when a kernel wants the other mode.
        v = by_major.popitem()[1].as_strided(v.shape, v.stride())
    return q, k, v, torch.full(q.shape, torch.nan, dtype=torch.float32, device=device)


def solve(launch: Launch, problem: Problem, v_major: str, fault: str) -> Matrix:
    """O, as the GPU computes it."""
    tensors = operands(problem, v_major, fault, "cuda")
    launch(tensors, torch.cuda.current_stream().cuda_stream)
    torch.cuda.synchronize()
    result: Matrix = tensors[-1].cpu().numpy()
    return result
