"""Tensor-core instructions: descriptors, fragment layouts and rounding."""

from shmoo.conformance.case import Family
from shmoo.conformance.families.mma import mma_sync, movement, wgmma, wmma

FAMILIES = (
    Family("wgmma", "warpgroup MMA over random descriptors, types and values", wgmma.generate, majors=(9,)),
    Family("mma_sync", "warp MMA in every dense shape and type", mma_sync.generate, majors=(9,)),
    Family("wmma", "wmma loads, products and stores, with their fragments", wmma.generate, majors=(9,)),
    Family("matrix_moves", "ldmatrix, stmatrix and movmatrix", movement.generate),
)
