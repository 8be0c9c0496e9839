"""`dram_matmul`'s own case, with a ttnn.matmul that hangs or dies."""

import ctypes
import threading
from unittest import mock

from shmoo.probe import Axis, Needs, probe

TROUBLE = {
    "segfault": lambda *args, **options: ctypes.string_at(0),
    "hang": lambda *args, **options: threading.Event().wait(),
}
SMALL = {"shape": "64x256x256", "weights": "bf16", "cores": 8, "in0_block_w": 1, "fidelity": "LoFi"}


@probe(needs=Needs(("tt-mock",)), axes=[Axis("trouble", (*TROUBLE, "none"))])
def ttnn_trouble(case):
    """Does trouble inside ttnn cost more than its own case?"""
    import ttnn

    from shmoo.tenstorrent.trial import run_case

    matmul = TROUBLE.get(case["trouble"], ttnn.matmul)
    case.axes = {**case.axes, **SMALL, "strategy": "chunked"}
    with mock.patch.object(ttnn, "matmul", matmul):
        yield from run_case(case)
