"""Sphinx settings."""

from pathlib import Path

from sphinx_astropy.conf.v2 import *  # noqa: F403
from sphinx_astropy.conf.v2 import extensions

from gaiaspec_specutils import __version__

project = "gaiaspec-specutils"
author = "The gaiaspec-specutils developers"
copyright = f"2027, {author}"
version = release = __version__

extensions += ["sphinxarg.ext"]
exclude_patterns = ["_build"]
# The manual builds offline, so it does not link into other projects' manuals.
intersphinx_mapping = {}
default_role = "py:obj"
automodapi_inheritance_diagram = False

plot_working_directory = str(Path(__file__).parents[1])
plot_formats = [("png", 100)]
plot_html_show_formats = plot_html_show_source_link = False

html_title = project
html_static_path = ["_static"]
html_css_files = ["tables.css"]
html_theme_options = {"secondary_sidebar_items": []}
