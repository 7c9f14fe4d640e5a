"""Sphinx's settings. The site loads nothing from other hosts."""

import sparsesweep

project = "sparsesweep"
release = sparsesweep.__version__
extensions = ["myst_parser"]
nitpicky = True
nitpick_ignore_regex = [("py:class", ".*"), ("py:obj", ".*")]  # other libraries' types

myst_enable_extensions = ["colon_fence", "deflist"]
myst_heading_anchors = 4  # as a repository's viewer makes them
smartquotes = False  # which would turn --store into a dash
highlight_language = "text"
python_maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"
modindex_common_prefix = ["sparsesweep."]

html_theme = "furo"
html_title = f"sparsesweep {release}"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_show_copyright = False
html_show_sourcelink = False
html_show_search_summary = False  # a page opened as a file may not fetch others
html_domain_indices = False
