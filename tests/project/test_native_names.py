"""The core's files are compiled in groups, where a private name can hide or overload another in silence."""

import re
from collections import defaultdict
from pathlib import Path

NATIVE = Path(__file__).parents[2] / "native"
# clang-format starts a line in column 0 only for what is declared directly in a namespace.
DECLARATION = re.compile(r"^(?!namespace|template|static_assert)[A-Za-z_].*(?:\n {4,}.*)*", re.MULTILINE)
NAME = re.compile(r"(?<![:\w])(?!__attribute__|final)(\w+)(?: final)?(?: =|\(| \{| : )")
CONSTANT = re.compile(r", (k[A-Z]\w*) =")
PRIVATE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)


def names_in(text):
    names = set()
    for declaration in DECLARATION.findall(text):
        head = declaration.partition("//")[0]
        if (name := NAME.search(head)) and "::" not in head[: name.start()].rpartition(" ")[2]:
            names.add(name[1])
        names.update(CONSTANT.findall(head) if head.startswith("constexpr") else ())
    return names


def clashes(files):
    owners, private = defaultdict(set), set()
    for name, text in files.items():
        private |= names_in("".join(PRIVATE.findall(text)))
        for declared in names_in(text):
            owners[declared].add(name)
    return {name: sorted(owners[name]) for name in private if len(owners[name]) > 1}


def test_no_private_name_is_declared_in_another_file():
    files = {str(path.relative_to(NATIVE)): path.read_text() for path in NATIVE.glob("*/*.[ch]pp")}
    assert len(files) > 50
    assert clashes(files) == {}


def test_a_hidden_constant_and_an_overload_are_seen():
    files = {
        "a.hpp": "constexpr u32 kLineBytes = 128;\n",
        "b.cpp": "namespace {\nconstexpr int kA = 8, kLineBytes = 16;\nvoid add(int) {}\n}  // namespace\n",
        "c.cpp": "namespace {\nSHMOO_COLD void add(char) {}\n}  // namespace\nvoid Table::kA() {}\n",
    }
    assert clashes(files) == {"kLineBytes": ["a.hpp", "b.cpp"], "add": ["b.cpp", "c.cpp"]}
