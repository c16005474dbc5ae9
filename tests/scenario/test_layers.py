"""The direction of the source's dependencies, and the size of its folders."""
import re
import unittest
from collections import Counter

from harness import ROOT

ORDER = ["base", "probe-cache", "select", "filter", "reconcile", "evtr", "trace", "stack", "process", "engine",
         "record", "analyze", "lib", "cli"]


def includes():
    """Each source by the name under which it is included, with the project's headers that it includes."""
    sources = [*ROOT.glob("src/**/*.[ch]"), *ROOT.glob("probe-cache/**/*.[ch]")]
    return {str(source.relative_to(ROOT)).removeprefix("src/"):
            re.findall(r'^#include "(?!sdt/)([^/"]+/[^"]+)"', source.read_text(), re.M) for source in sources}


def rank(path):
    return ORDER.index(path.split("/")[0])


class Layers(unittest.TestCase):
    def test_a_folder_includes_only_from_those_before_it(self):
        self.assertIn("engine/tracefs/rings.c", includes())
        backwards = [f"{source} includes {header}" for source, headers in includes().items()
                     for header in headers if rank(header) > rank(source)]
        self.assertEqual(backwards, [])

    def test_no_folder_has_over_twenty_sources(self):
        sizes = Counter(source.rpartition("/")[0] for source in includes() if source.endswith(".c"))
        self.assertEqual({folder: size for folder, size in sizes.items() if size > 20}, {})
