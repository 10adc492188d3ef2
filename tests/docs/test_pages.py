"""The manual hangs together."""

import re

import pytest

from tests.support.native import ROOT
from tests.support.pages import PAGES


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page = PAGES[name]
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [name for name in PAGES if name not in readme] == ["README.md"]


@pytest.mark.parametrize("name", PAGES)
def test_make_targets_exist(name):
    makefiles = (ROOT / "Makefile").read_text() + (ROOT / "tests/release/targets.mk").read_text()
    targets = " ".join(re.findall(r"^\.PHONY: (.*)", makefiles, re.M)).split()
    assert set(re.findall(r"`make ([\w-]+)", PAGES[name].read_text())) <= set(targets)
