"""Sphinx configuration. Build the HTML manual with `sphinx-build -W docs build/site`."""

import superpix

project, release, copyright = "superpix", superpix.__version__, "the superpix developers"
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc", "sphinx.ext.autosummary"]
html_theme, html_title = "furo", f"superpix {release}"
templates_path, exclude_patterns = ["templates"], ["templates"]
html_static_path, html_css_files = ["static"], ["tables.css"]

smartquotes = False  # straight quotes keep string literals copyable
myst_heading_anchors = 3  # heading links then work in both the HTML and the Markdown
default_role = "py:obj"
autodoc_typehints = "none"  # the numpydoc docstrings already document the types
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
