"""A stand-in for the SFPI compiler, for the mock device only.

ttnn builds its kernels even for a device that will never run them, and SFPI is on no package registry.
This "compiler" answers `--version` and writes files of the right names. It compiles nothing.
"""

from __future__ import annotations

import struct
from pathlib import Path

COMPILER = Path("compiler/bin/riscv-tt-elf-g++")

# A shell script, since ttnn starts it a dozen times for each new configuration.
_SCRIPT = """\
#!/bin/sh
previous= output= dependencies=
for argument; do
    case $previous in
        -o) output=$argument ;;
        -MF) dependencies=$argument ;;
    esac
    [ "$argument" = --version ] && echo "riscv-tt-elf-g++ (shmoo placeholder, compiles nothing)"
    previous=$argument
done
case $output in
    *.elf) printf '{executable}' > "$output" ;;
    ?*) : > "$output" ;;
esac
[ -z "$dependencies" ] || echo "$output: $0" > "$dependencies"
"""


def write_placeholder(sfpi: Path) -> None:
    """Make `sfpi` a folder that ttnn takes for an SFPI installation."""
    compiler = sfpi / COMPILER
    compiler.parent.mkdir(parents=True)
    (sfpi / "include").mkdir()
    escaped = "".join(f"\\{byte:o}" for byte in minimal_executable())
    compiler.write_text(_SCRIPT.format(executable=escaped))
    compiler.chmod(0o755)


_HEADER = struct.Struct("<4s5B7x2H5I6H")
_SEGMENT = struct.Struct("<8I")
_SECTION = struct.Struct("<10I")
_SYMBOL = struct.Struct("<3I2BH")
_RELOCATION = struct.Struct("<3I")

_ET_EXEC, _EM_RISCV, _PT_LOAD, _READ_EXECUTE = 2, 243, 1, 5
_PROGBITS, _SYMTAB, _STRTAB, _RELA = 1, 2, 3, 4
_ALLOC_EXECUTE, _GLOBAL_FUNCTION = 6, 0x12
_TEXT_INDEX, _SYMTAB_INDEX, _STRTAB_INDEX = 1, 2, 3
_ENTRY = 0x8000
_RETURN = struct.pack("<I", 0x00008067)
_NAMES = b"\0.text\0.symtab\0.strtab\0.rela.text\0_start\0\0\0\0"


def minimal_executable() -> bytes:
    """The least RV32 ELF file that ttnn's loader takes: `_start`, which returns at once."""
    start = _SYMBOL.pack(_NAMES.index(b"_start"), _ENTRY, len(_RETURN), _GLOBAL_FUNCTION, 0, _TEXT_INDEX)
    # name, type, flags, address, link, info, entry size, contents
    sections = (
        (b".text", _PROGBITS, _ALLOC_EXECUTE, _ENTRY, 0, 0, 0, _RETURN),
        (b".symtab", _SYMTAB, 0, 0, _STRTAB_INDEX, 1, _SYMBOL.size, bytes(_SYMBOL.size) + start),
        (b".strtab", _STRTAB, 0, 0, 0, 0, 0, _NAMES),
        (b".rela.text", _RELA, 0, 0, _SYMTAB_INDEX, _TEXT_INDEX, _RELOCATION.size, b""),
    )
    text_offset = _HEADER.size + _SEGMENT.size
    body, table = b"", bytes(_SECTION.size)
    for name, kind, flags, address, link, info, entry_size, contents in sections:
        place = (address, text_offset + len(body), len(contents))
        table += _SECTION.pack(_NAMES.index(name), kind, flags, *place, link, info, 4, entry_size)
        body += contents
    identity = (b"\x7fELF", 1, 1, 1, 0, 0, _ET_EXEC, _EM_RISCV, 1)
    offsets = (_ENTRY, _HEADER.size, text_offset + len(body))
    sizes = (_HEADER.size, _SEGMENT.size, 1, _SECTION.size, len(sections) + 1)
    header = _HEADER.pack(*identity, *offsets, 0, *sizes, _STRTAB_INDEX)
    size = len(_RETURN)
    segment = _SEGMENT.pack(_PT_LOAD, text_offset, _ENTRY, _ENTRY, size, size, _READ_EXECUTE, 4)
    return header + segment + body + table
