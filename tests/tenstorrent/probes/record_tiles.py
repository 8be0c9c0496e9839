"""Makes data/ttsim_tiles.json: each case's axes and `first_tile_crc32`, on a card or on ttsim."""

import zlib

from shmoo.probe import Axis, Needs, probe

CASES = {
    # shape, weights, cores, in0_block_w, fidelity, strategy
    "long-k": ("32x5120x256", "bf16", 8, 20, "HiFi2", "original"),
    "many-blocks": ("32x4096x256", "bfp8", 0, 1, "LoFi", "multicast"),
    "one-block": ("64x512x300", "bf16", 0, 16, "HiFi3", "multicast"),
    "ragged": ("96x1184x1000", "bfp4", 37, 1, "HiFi4", "chunked"),
    "tall": ("416x256x1280", "bfp8", 0, 4, "HiFi2", "multicast"),
}


@probe(
    needs=Needs(("tt-card", "ttsim")),
    axes=[Axis("board", ("n150", "p100", "p150")), Axis("case", tuple(CASES))],
    timeout=900,
)
def record_tiles(case):
    """What are the exact bits of a product's first tile?"""
    import torch
    import ttnn

    from shmoo.tenstorrent.accuracy import Accuracy
    from shmoo.tenstorrent.axes import config_of
    from shmoo.tenstorrent.device import geometry_of
    from shmoo.tenstorrent.matmul import Matmul, freed
    from shmoo.tenstorrent.operands import to_tiles
    from shmoo.tenstorrent.plan import Plan
    from support.tenstorrent import portable_operands

    names = ("shape", "weights", "cores", "in0_block_w", "fidelity", "strategy")
    axes = dict(zip(names, CASES[case["case"]], strict=True))
    config = config_of(axes)
    x, w = portable_operands(config.shape)
    matmul = Matmul(Plan.of(config, geometry_of(case.device)), case.device)
    tiles = to_tiles(torch.from_numpy(x)[None, None], "bf16"), to_tiles(torch.from_numpy(w), config.weights)
    with matmul.upload(*tiles) as operands, freed(matmul(*operands)) as on_device:
        product = ttnn.to_torch(on_device)[0, 0].float().numpy()
    accuracy = Accuracy.of(product, x @ w)
    # Adding zero makes the two zeros one.
    case.measure(axes=axes, first_tile_crc32=zlib.crc32((product[:32, :32] + 0).tobytes()))
    case.measure(relative_error=accuracy.relative_error)
    yield from accuracy.checks(config.weights)
