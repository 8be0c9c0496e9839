"""Asks the CuTe DSL for an attention kernel's layouts. It only traces, so it needs no GPU."""

from typing import Any

from cutlass import BFloat16, Float8E4M3FN, Float16, Float32, cute
from cutlass.cute.nvgpu import OperandMajorMode, tcgen05
from cutlass.cute.runtime import make_fake_compact_tensor
from cutlass.utils import LayoutEnum, blackwell_helpers

QUERIES = 128
KEY_TILES = 4
_DTYPES = {"bf16": BFloat16, "f16": Float16, "e4m3": Float8E4M3FN}
_WIDEST_MMA = 256
_MMAS_A_QK_STEP = 4


def trace(head_dim: int, tile_n: int, dtype: str) -> dict[str, Any]:
    facts: dict[str, Any] = {}

    def tensor(rows: int) -> cute.Tensor:
        return make_fake_compact_tensor(
            _DTYPES[dtype], (rows, head_dim), stride_order=(1, 0), assumed_align=16
        )

    # The DSL's layout algebra works only while it traces a function.
    @cute.jit  # type: ignore[untyped-decorator]
    def ask(q: cute.Tensor, k: cute.Tensor, v: cute.Tensor, o: cute.Tensor) -> None:
        facts.update(_describe(q, k, v, o, tile_n))

    keys = KEY_TILES * tile_n
    cute.compile(ask, *map(tensor, (QUERIES, keys, keys, QUERIES)), options="--gpu-arch sm_100a")
    return facts


def _tiled_mma(dtype: Any, a_major: Any, b_major: Any, n: int, a_source: Any) -> cute.TiledMma:
    return blackwell_helpers.make_trivial_tiled_mma(
        dtype, dtype, a_major, b_major, Float32, tcgen05.CtaGroup.ONE, (QUERIES, n), a_source
    )


def _accumulator(mma: cute.TiledMma, columns: int) -> cute.Tensor:
    return mma.make_fragment_C(mma.partition_shape_C((QUERIES, columns)))


def _describe(q: cute.Tensor, k: cute.Tensor, v: cute.Tensor, o: cute.Tensor, tile_n: int) -> dict[str, Any]:
    dtype, head_dim = q.element_type, q.shape[1]
    # As the B operand of PV, V is indexed (head dim, keys).
    v_transposed = cute.make_tensor(v.iterator, cute.select(v.layout, mode=[1, 0]))
    q_major, k_major, v_major = (
        LayoutEnum.from_tensor(each).mma_major_mode() for each in (q, k, v_transposed)
    )
    pv_n = min(head_dim, _WIDEST_MMA)
    qk = _tiled_mma(dtype, q_major, k_major, tile_n, tcgen05.OperandSource.SMEM)
    pv = _tiled_mma(dtype, OperandMajorMode.K, v_major, pv_n, tcgen05.OperandSource.TMEM)
    qk_tiler = (QUERIES, tile_n, min(head_dim, _MMAS_A_QK_STEP * cute.size(qk.shape_mnk, mode=[2])))
    pv_tiler = (QUERIES, pv_n, tile_n)

    def view(tensor: cute.Tensor, tiler: tuple[int, ...], modes: tuple[int, int]) -> Any:
        return cute.local_tile(tensor, tuple(tiler[mode] for mode in modes), (None, None)).shape

    views = {
        "q_tiles": view(q, qk_tiler, (0, 2)),
        "k_tiles": view(k, qk_tiler, (1, 2)),
        "v_tiles": view(v_transposed, pv_tiler, (1, 2)),
        "o_tiles": view(o, pv_tiler, (0, 1)),
    }
    # O spans the whole head dim, however many MMAs that takes.
    scores, output = _accumulator(qk, tile_n), _accumulator(pv, head_dim)
    p_layout = pv.make_fragment_A(pv.partition_shape_A((QUERIES, tile_n))).layout
    probabilities = cute.make_tensor(cute.recast_ptr(scores.iterator, dtype=dtype), p_layout)
    return {
        "major_modes": {"Q": q_major.name, "K": k_major.name, "V": v_major.name},
        "qk_mma_shape": qk.shape_mnk,
        "pv_mma_shape": pv.shape_mnk,
        "qk_tiler": qk_tiler,
        "pv_tiler": pv_tiler,
        **views,
        "key_tiles": views["k_tiles"][2],
        "s_fragment": str(scores.layout),
        "p_fragment": str(p_layout),
        "o_fragment": str(output.layout),
        "s_columns": tcgen05.find_tmem_tensor_col_offset(scores),
        "p_columns": tcgen05.find_tmem_tensor_col_offset(probabilities),
        "o_columns": tcgen05.find_tmem_tensor_col_offset(output),
    }
