"""Builds the manual as a static site: the Markdown pages, an API reference and a gallery."""
