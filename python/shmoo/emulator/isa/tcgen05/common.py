"""What tcgen05 instructions share: pairs of CTAs, operands that a warp gives as one, and matrices."""

from __future__ import annotations

from collections.abc import Iterable

from shmoo.emulator.isa.instruction import Instruction
from shmoo.emulator.isa.values import Reader
from shmoo.emulator.machine.sites import Act
from shmoo.emulator.machine.warp import Cta, Warp
from shmoo.emulator.units.matrix_descriptor import OperandShape
from shmoo.emulator.units.tcgen05.descriptors import matrix_pieces
from shmoo.emulator.units.tcgen05.events import LanesDisagree, MatrixNamed, PeerMissing, Uniform
from shmoo.emulator.units.tcgen05.memory import Role, TensorMemory
from shmoo.emulator.units.tcgen05.operands import SharedMatrix
from shmoo.emulator.units.tcgen05.operations import Operation


def take_cta_group(ins: Instruction) -> int:
    return int(ins.require("cta_group::1", "cta_group::2")[-1])


def group_of(warp: Warp, act: Act, cta_group: int) -> list[Cta]:
    """The CTAs that take part, the even one first. With a missing peer the list is short."""
    cta = warp.cta
    if cta_group == 1:
        return [cta]
    pair = cta.cluster.ctas[cta.rank & ~1 :][:2]
    if len(pair) < 2:
        warp.emit(PeerMissing(act, len(cta.cluster.ctas)))
    return pair


def uniform(warp: Warp, act: Act, reader: Reader, operand: Uniform) -> int:
    """If the lanes do not agree, the first one's value counts."""
    groups = reader.groups(warp, act.lanes)
    if len(groups) > 1:
        warp.emit(LanesDisagree(act, operand))
    return groups[0][0]


def find_matrix(
    operation: Operation, role: Role, word: int, shape: OperandShape, padded_bits: int = 0
) -> SharedMatrix | None:
    """None if the descriptor does not lead to a matrix that can be read."""
    pieces, warp = matrix_pieces(word, shape), operation.warp
    warp.emit(MatrixNamed(operation, role, word, shape, pieces))
    is_within = pieces and all(piece.is_within(warp.cta.shared) for piece in pieces)
    return SharedMatrix(word, shape, pieces, padded_bits) if is_within else None


def spoil(memories: Iterable[TensorMemory]) -> None:
    """An instruction cannot be carried out, and has said why. Its missing result is no news."""
    for memory in memories:
        memory.spoiled = True
