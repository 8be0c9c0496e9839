"""What the two forms of the CuTe DSL kernel share."""

import cutlass
from cutlass import cute
from cutlass.cute.nvgpu import OperandMajorMode

THREADS = 128


def major_mode(v_transposed: cute.Tensor) -> OperandMajorMode:
    """Of V as the MMA's B operand, which is indexed (head dim, keys)."""
    return OperandMajorMode.MN if v_transposed.stride[0] == 1 else OperandMajorMode.K


def transposed(matrix: cute.Tensor) -> cute.Tensor:
    return cute.make_tensor(matrix.iterator, cute.select(matrix.layout, mode=[1, 0]))


@cute.jit  # type: ignore[untyped-decorator]
def stage(
    allocator: cutlass.memory.SmemAllocator, source: cute.Tensor, layout: cute.ComposedLayout
) -> cute.Tensor:
    """Copies an operand to shared memory with plain stores, so that only the MMA is under test."""
    staged = allocator.allocate_tensor(
        cutlass.BFloat16, layout.outer, byte_alignment=1024, swizzle=layout.inner
    )
    for index in cutlass.range(cute.arch.thread_idx()[0], cute.size(source), THREADS):
        staged[index] = source[index]
    return staged
