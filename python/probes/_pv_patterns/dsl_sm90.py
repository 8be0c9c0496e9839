"""S = QK^T, P = bf16(S), O = PV with wgmma. Hopper has no tensor memory: P stays in registers."""

import cutlass
from cuda.bindings.driver import CUstream
from cutlass import BFloat16, Float32, cute
from cutlass.cute.nvgpu import OperandMajorMode, warpgroup
from cutlass.tensor_utils import LayoutEnum
from cutlass.utils import hopper_helpers

from .dsl_common import THREADS, major_mode, stage, transposed

_ROWS = 64  # of one wgmma, and of one CTA


@cute.jit  # type: ignore[untyped-decorator]
def launch(q: cute.Tensor, k: cute.Tensor, v: cute.Tensor, o: cute.Tensor, stream: CUstream) -> None:
    grid = (q.shape[0] // _ROWS, 1, 1)
    _kernel(q, k, transposed(v), o).launch(grid=grid, block=(THREADS, 1, 1), stream=stream)


@cute.kernel  # type: ignore[untyped-decorator]
def _kernel(q: cute.Tensor, k: cute.Tensor, v_transposed: cute.Tensor, o: cute.Tensor) -> None:
    keys, head_dim = k.shape
    qk = _tiled_mma(keys, OperandMajorMode.K, warpgroup.OperandSource.SMEM)
    pv = _tiled_mma(head_dim, major_mode(v_transposed), warpgroup.OperandSource.RMEM)
    thread, tile = cute.arch.thread_idx()[0], (cute.arch.block_idx()[0], 0)

    allocator = cutlass.memory.SmemAllocator()
    q_tile = cute.local_tile(q, (_ROWS, head_dim), tile)
    shared_q = stage(allocator, q_tile, _shared_layout(q_tile))[None, None, 0]
    shared_k = stage(allocator, k, _shared_layout(k))[None, None, 0]
    shared_v = stage(allocator, v_transposed, _shared_layout(v_transposed))[None, None, 0]
    cute.arch.fence_proxy("async.shared", space="cta")
    cute.arch.sync_threads()

    s = cute.make_rmem_tensor(qk.partition_shape_C((_ROWS, keys)), Float32)
    q_fragment = qk.make_fragment_A(qk.get_slice(0).partition_A(shared_q))
    _multiply(qk, s, q_fragment, qk.make_fragment_B(qk.get_slice(0).partition_B(shared_k)))

    # A thread's part of an accumulator is, in the same order, its part of an A operand.
    p = cute.make_rmem_tensor(pv.partition_shape_A((_ROWS, keys)), BFloat16)
    cute.make_tensor(p.iterator, s.layout).store(s.load().to(BFloat16))

    result = cute.make_rmem_tensor(pv.partition_shape_C((_ROWS, head_dim)), Float32)
    _multiply(pv, result, p, pv.make_fragment_B(pv.get_slice(0).partition_B(shared_v)))
    cute.autovec_copy(result, pv.get_slice(thread).partition_C(cute.local_tile(o, (_ROWS, head_dim), tile)))


def _tiled_mma(n: int, b_major: OperandMajorMode, a_source: warpgroup.OperandSource) -> cute.TiledMma:
    return hopper_helpers.make_trivial_tiled_mma(
        BFloat16, BFloat16, OperandMajorMode.K, b_major, Float32, (1, 1, 1), (_ROWS, n), a_source
    )


def _shared_layout(operand: cute.Tensor) -> cute.ComposedLayout:
    rows, depth = operand.shape
    return hopper_helpers.make_smem_layout_b(
        LayoutEnum.from_tensor(operand), (_ROWS, rows, depth), BFloat16, 1
    )


def _multiply(mma: cute.TiledMma, d: cute.Tensor, a: cute.Tensor, b: cute.Tensor) -> None:
    warpgroup.fence()
    for step in range(cute.size(b, mode=[2])):
        mma.set(warpgroup.Field.ACCUMULATE, step > 0)
        cute.gemm(mma, d, a[None, None, step], b[None, None, step], d)
    warpgroup.commit_group()
    warpgroup.wait_group(0)
