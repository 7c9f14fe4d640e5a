"""Write the site's sources into a folder, and have Sphinx build them. Any warning is a failure."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from docs.website.gallery import write_gallery
from docs.website.pages import ROOT, write_pages
from docs.website.reference import write_reference


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m docs.website", description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="gets docs/html/")
    parser.add_argument("--stores", type=Path, help="of the gallery; by default BUILD/gallery")
    parser.add_argument("--workers", type=int, help="of the gallery; by default one for each core")
    parser.add_argument("--no-runs", action="store_true", help="leave out figures that need a run")
    options = parser.parse_args()
    source, html, cache = (options.build / "docs" / part for part in ("source", "html", "doctrees"))
    stores = None if options.no_runs else options.stores or options.build / "gallery"

    for folder in filter(Path.exists, (source, html, cache)):
        shutil.rmtree(folder)
    write_pages(source)
    write_reference(source / "reference")
    write_gallery(source / "gallery", stores, options.workers)
    sphinx = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning"]
    sphinx += ["--conf-dir", str(Path(__file__).parent), "--doctree-dir", str(cache)]
    status = subprocess.call([*sphinx, str(source), str(html)])
    if status == 0:
        print(f"Open {(html / 'index.html').resolve().as_uri()}")
    return status


if __name__ == "__main__":
    sys.exit(main())
