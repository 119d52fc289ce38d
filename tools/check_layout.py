"""Fail if the package's files import each other in a circle, or a folder has too many of them."""

import graphlib
import sys
from collections import Counter
from pathlib import Path

import grimp

PACKAGE = "gaiaspec_specutils"
MAX_FILES = 16


def problems() -> list[str]:
    """What is wrong with the layout, a line each."""
    graph = grimp.build_graph(PACKAGE, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    files = Counter(path.parent for path in Path(PACKAGE).rglob("*.py"))
    found = [f"{folder} has {count} files" for folder, count in files.items() if count > MAX_FILES]
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        found.append("circular imports: " + " <- ".join(error.args[1]))
    return found


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
