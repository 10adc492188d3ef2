"""The pages of the manual, and their fenced blocks."""

import re
import textwrap

from tests.support.native import ROOT

PAGES = {page.name: page for page in [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]}


def fenced(page):
    """Each block's language and text."""
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", PAGES[page].read_text(), re.M | re.S)
    return [(language, textwrap.dedent(text)) for language, text in found]


def blocks(page, language):
    return [text for kind, text in fenced(page) if kind == language]
