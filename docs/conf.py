"""Sphinx's settings for `make docs`, which builds the manual and the API reference as one site.

The source folder is the root of the repository, so that the links between the README and the
manual work the same on the site as in a checkout.
"""

import re
import shutil
from importlib import import_module
from pathlib import Path
from types import ModuleType

from sphinx import addnodes
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

import tfbuf

ROOT = Path(__file__).parents[1]

project = "tfbuf"
release = tfbuf.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]

root_doc = "README"
include_patterns = ["*.md", "docs/**"]
exclude_patterns = [".*", "build", "dist"]
myst_heading_anchors = 4

default_role = "literal"  # a docstring marks code with single backticks, as Markdown does
autodoc_member_order = "groupwise"
autodoc_typehints = "none"
autosummary_generate = False
napoleon_numpy_docstring = False
napoleon_use_ivar = True

html_theme = "furo"
html_title = f"tfbuf {release}"
html_copy_source = False
html_show_copyright = False


class PublicNames(SphinxDirective):
    """Documents the `__all__` of some modules, under the page's current module.

    So a function that is added to a family of ops appears in the reference by itself.
    """

    required_arguments = 1
    final_argument_whitespace = True

    def run(self):
        namespace = import_module(self.env.ref_context["py:module"])
        modules = map(import_module, self.arguments[0].split())
        names = sorted(name for module in modules for name in module.__all__)
        lines = [".. autosummary::", "   :nosignatures:", "", *(f"   {name}" for name in names)]
        for name in names:
            if isinstance(getattr(namespace, name), type):
                lines += ["", f".. autoclass:: {name}", "   :members:"]
                lines += ["   :inherited-members: Mapping, tuple, BaseException"]
            else:
                lines += ["", f".. autofunction:: {name}"]
        return self.parse_text_to_nodes("\n".join(lines))


def add_navigation(app, page, source):
    """The sidebar lists the pages in the order of the README's table."""
    if page == root_doc:
        pages = re.findall(r"^\| \[[^]]+\]\(([^)#]+)\.(?:md|rst)\)", source[0], re.M)
        source[0] += "\n".join(["", "```{toctree}", ":hidden:", *dict.fromkeys(pages), "```"])


def unlink_folders(app, page, source):
    """The site has no page for a folder of the repository, so such a link keeps only its text."""

    def replace(link):
        return link[1] if link[2] and ((ROOT / page).parent / link[2]).is_dir() else link[0]

    source[0] = re.sub(r"\[([^][]+)\]\(([\w./-]+)\)", replace, source[0])


def hide_private_modules(app, document):
    """A class that users only get as a result is shown without the module that defines it."""
    public = {"tfbuf.", *(f"tfbuf.{name}." for name in tfbuf.__all__)}
    for prefix in list(document.findall(addnodes.desc_addname)):
        if prefix.astext() not in public:
            prefix.parent.remove(prefix)


def public_paths(namespace):
    for name in namespace.__all__:
        value = getattr(namespace, name)
        if isinstance(value, ModuleType):
            yield from public_paths(value)
        elif callable(value):
            yield f"{namespace.__name__}.{name}"


def check_reference_is_complete(app, environment):
    documented = environment.get_domain("py").objects
    for path in public_paths(tfbuf):
        if path not in documented:
            logging.getLogger(__name__).warning("no page in docs/reference has %s", path)


def add_home_page(app, error):
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.add_directive("public-names", PublicNames)
    app.connect("source-read", add_navigation)
    app.connect("source-read", unlink_folders)
    app.connect("doctree-read", hide_private_modules)
    app.connect("env-check-consistency", check_reference_is_complete)
    app.connect("build-finished", add_home_page)
