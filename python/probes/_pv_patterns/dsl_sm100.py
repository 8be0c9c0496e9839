"""S = QK^T, P = bf16(S), O = PV with tcgen05. P is written over S in tensor memory, and read from there."""

import cutlass
from cuda.bindings.driver import CUstream
from cutlass import BFloat16, Float32, cute
from cutlass.cute.nvgpu import OperandMajorMode, tcgen05
from cutlass.experimental import primitives
from cutlass.utils import blackwell_helpers

from .dsl_common import THREADS, major_mode, stage, transposed

_ROWS = 128
_COLUMNS = 512  # all of tensor memory: the launch has one CTA
_O_COLUMN = 128
_REPEAT = tcgen05.Repetition(32)


@cute.jit  # type: ignore[untyped-decorator]
def launch(q: cute.Tensor, k: cute.Tensor, v: cute.Tensor, o: cute.Tensor, stream: CUstream) -> None:
    _kernel(q, k, transposed(v), o).launch(grid=(1, 1, 1), block=(THREADS, 1, 1), stream=stream)


@cute.kernel  # type: ignore[untyped-decorator]
def _kernel(q: cute.Tensor, k: cute.Tensor, v_transposed: cute.Tensor, o: cute.Tensor) -> None:
    keys, head_dim = k.shape
    qk_shape, pv_shape = (_ROWS, keys, head_dim), (_ROWS, head_dim, keys)
    qk = _tiled_mma(keys, OperandMajorMode.K, tcgen05.OperandSource.SMEM)
    pv = _tiled_mma(head_dim, major_mode(v_transposed), tcgen05.OperandSource.TMEM)
    warp = cute.arch.make_warp_uniform(cute.arch.warp_idx())

    allocator = cutlass.memory.SmemAllocator()
    done = allocator.allocate_array(cutlass.Int64, 1, byte_alignment=8)
    allocation = allocator.allocate_array(cutlass.Int32, 1, byte_alignment=4)
    if warp == 0:
        with cute.arch.elect_one():
            cute.arch.mbarrier_init(done, 1)
        cute.arch.alloc_tmem(_COLUMNS, allocation)
    q_layout = blackwell_helpers.make_smem_layout_a(qk, qk_shape, BFloat16, 1)
    k_layout = blackwell_helpers.make_smem_layout_b(qk, qk_shape, BFloat16, 1)
    v_layout = blackwell_helpers.make_smem_layout_b(pv, pv_shape, BFloat16, 1)
    q_fragment = qk.make_fragment_A(stage(allocator, qk.get_slice(0).partition_A(q), q_layout))
    k_fragment = qk.make_fragment_B(stage(allocator, qk.get_slice(0).partition_B(k), k_layout))
    v_fragment = pv.make_fragment_B(stage(allocator, pv.get_slice(0).partition_B(v_transposed), v_layout))
    cute.arch.fence_proxy("async.shared", space="cta")
    _synchronise()

    base = cute.arch.retrieve_tmem_ptr(Float32, 16, allocation)
    s = _accumulator(qk, base, keys)
    _multiply(qk, s, q_fragment, k_fragment, done, 0)
    _overwrite_with_bf16(s)
    _synchronise()

    p_shape = blackwell_helpers.make_smem_layout_a(pv, pv_shape, BFloat16, 1).outer
    p_layout = pv.get_slice(0).make_fragment_A(cute.make_tensor(base, p_shape)).layout
    p = cute.make_tensor(cute.recast_ptr(base, dtype=BFloat16), p_layout)
    result = _accumulator(pv, base + _O_COLUMN, head_dim)
    _multiply(pv, result, p, v_fragment, done, 1)
    _write_out(result, pv.get_slice(0).partition_C(o))
    _synchronise()
    if warp == 0:
        cute.arch.relinquish_tmem_alloc_permit()
        cute.arch.dealloc_tmem(base, _COLUMNS)


def _tiled_mma(n: int, b_major: OperandMajorMode, a_source: tcgen05.OperandSource) -> cute.TiledMma:
    return blackwell_helpers.make_trivial_tiled_mma(
        BFloat16, BFloat16, OperandMajorMode.K, b_major, Float32, tcgen05.CtaGroup.ONE, (_ROWS, n), a_source
    )


def _accumulator(mma: cute.TiledMma, start: cute.Pointer, n: int) -> cute.Tensor:
    return cute.make_tensor(start, mma.make_fragment_C(mma.partition_shape_C((_ROWS, n))).layout)


def _synchronise() -> None:
    primitives.tcgen05_fence("before_thread_sync")
    cute.arch.sync_threads()
    primitives.tcgen05_fence("after_thread_sync")


@cute.jit  # type: ignore[untyped-decorator]
def _multiply(
    mma: cute.TiledMma, d: cute.Tensor, a: cute.Tensor, b: cute.Tensor, done: cute.Pointer, phase: int
) -> None:
    if cute.arch.make_warp_uniform(cute.arch.warp_idx()) == 0:
        for step in cutlass.range_constexpr(cute.size(b, mode=[2])):
            mma.set(tcgen05.Field.ACCUMULATE, step > 0)
            cute.gemm(mma, d, a[None, None, step, 0], b[None, None, step, 0], d)
        with cute.arch.elect_one():
            tcgen05.commit(done)
    cute.arch.mbarrier_wait(done, phase)
    primitives.tcgen05_fence("after_thread_sync")


def _load_rows(accumulator: cute.Tensor, like: cute.Tensor) -> tuple[cute.Tensor, cute.Tensor]:
    """This thread's row of an accumulator in registers, and the same part of `like`."""
    copy = tcgen05.make_tmem_copy(cute.make_copy_atom(tcgen05.Ld32x32bOp(_REPEAT), Float32), accumulator)
    mine = copy.get_slice(cute.arch.thread_idx()[0])
    part = mine.partition_D(like)
    row = cute.make_rmem_tensor(part.shape, Float32)
    cute.copy(copy, mine.partition_S(accumulator), row)
    cute.arch.fence_view_async_tmem_load()
    return row, part


def _overwrite_with_bf16(s: cute.Tensor) -> None:
    row, _ = _load_rows(s, cute.make_identity_tensor(s.shape))
    pairs = cute.composition(s, cute.make_layout((_ROWS, cute.size(row) // 2)))
    copy = tcgen05.make_tmem_copy(cute.make_copy_atom(tcgen05.St32x32bOp(_REPEAT), Float32), pairs)
    mine = copy.get_slice(cute.arch.thread_idx()[0])
    packed = cute.make_rmem_tensor(mine.partition_S(cute.make_identity_tensor(pairs.shape)).shape, Float32)
    halves = cute.make_tensor(cute.recast_ptr(packed.iterator, dtype=BFloat16), row.layout)
    halves.store(row.load().to(BFloat16))
    cute.copy(copy, packed, mine.partition_D(pairs))
    cute.arch.fence_view_async_tmem_store()


def _write_out(accumulator: cute.Tensor, destination: cute.Tensor) -> None:
    cute.autovec_copy(*_load_rows(accumulator, destination))
