"""The manual's commands run, its links lead somewhere, and its excerpts match their files."""

import re
import shlex
import shutil

import pytest

from support.command import ROOT, shmoo

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [line for line in lines if line.startswith("shmoo ")]


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=name_of)
def test_commands_exit_as_the_page_says(page, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    shutil.copytree(ROOT / "docs/examples", tmp_path / "docs/examples")
    for line in commands(page):
        status = re.search(r"# exit (\d)", line)
        done = shmoo(*shlex.split(line, comments=True)[1:], cwd=tmp_path)
        assert done.returncode == (int(status[1]) if status else 0), f"{line}\n{done.stdout}\n{done.stderr}"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        file, _, anchor = target.partition("#")
        linked = page.parent / file if file else page
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), target


def test_the_example_probe_is_quoted_as_it_is():
    (excerpt,) = blocks(ROOT / "docs/writing-a-probe.md", "python")
    assert excerpt in (ROOT / "docs/examples/probes/reverse.py").read_text()


def test_ci_runs_the_readmes_test_command():
    (line,) = (
        line for line in (ROOT / "README.md").read_text().splitlines() if line.endswith("nox -s tests")
    )
    script = (ROOT / "ci/run.sh").read_text()
    assert all(step in script for step in line.split(" && "))
