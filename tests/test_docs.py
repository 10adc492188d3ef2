"""The examples in the README, the docs and examples/ all run."""

import re
import sys
from pathlib import Path

import pytest

from tests.support.native import ROOT, run

PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]
NEEDS_A_PEER = re.compile(r"^\s*(import|from) (torch|jax|tensorflow|pyarrow|scipy|sklearn)", re.M)


def programs():
    for page in PAGES:
        code = "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S))
        if code:
            marks = [pytest.mark.peers] if NEEDS_A_PEER.search(code) else []
            yield pytest.param(code, id=page.name, marks=marks)


@pytest.mark.parametrize("code", list(programs()))
def test_the_python_blocks_of_a_page(code, run_python, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Traceback" not in run_python(code)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if page.name not in readme] == []


def test_quickstart():
    output = run(sys.executable, Path(ROOT, "examples", "quickstart.py"))
    in_numpy, in_c = re.findall(r"0x\w+", output)
    assert in_numpy == in_c
    assert output.endswith("deallocator ran 1 time\ncopies made by the exchange: 0\n")


@pytest.mark.peers
def test_minimize():
    assert f"minimum at {[1.0] * 8}" in run(sys.executable, Path(ROOT, "examples", "minimize.py"))
