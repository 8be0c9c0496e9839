"""DRAM-sharded matmuls on Tenstorrent boards: what to try, how to run it, and what to expect.

`trial` runs one case. It and the modules that it runs through (`device`, `footprint`, `matmul`, `operands`,
`timing`) load ttnn, so only workers import them.
"""
