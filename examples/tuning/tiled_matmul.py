"""A plain tiled matrix product in Triton, for contiguous matrices."""

import torch
import triton
import triton.language as tl


@triton.jit
def _tile(a, b, out, m, n, k, TILE_M: tl.constexpr, TILE_N: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(0) * TILE_M + tl.arange(0, TILE_M)[:, None]
    columns = tl.program_id(1) * TILE_N + tl.arange(0, TILE_N)[None, :]
    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    for start in range(0, k, STEP):
        inner = start + tl.arange(0, STEP)
        left = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0.0)
        right = tl.load(b + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), 0.0)
        sums = tl.dot(left, right, sums)
    tl.store(out + rows * n + columns, sums.to(out.dtype.element_ty), (rows < m) & (columns < n))


def matmul(a, b, tile_m, tile_n, step, num_stages, num_warps):
    (m, k), n = a.shape, b.shape[1]
    out = torch.empty(m, n, dtype=a.dtype, device=a.device)
    grid = (triton.cdiv(m, tile_m), triton.cdiv(n, tile_n))
    _tile[grid](
        a, b, out, m, n, k, tile_m, tile_n, step, num_stages=num_stages, num_warps=num_warps
    )
    return out
