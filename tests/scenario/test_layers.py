"""The direction of the source's dependencies, the size of its folders, and the comments of its public headers."""
import graphlib
import re
import unittest
from collections import Counter

from harness import ROOT

ORDER = ["base", "probe-cache", "select", "filter", "kernel", "reconcile", "evtr", "trace", "stack", "process", "engine",
         "calls", "record", "sum", "views", "export", "lib", "cli"]


def sources():
    """The text of each source, by the name under which it is included."""
    paths = [*ROOT.glob("src/**/*.[ch]"), *ROOT.glob("probe-cache/**/*.[ch]")]
    return {str(path.relative_to(ROOT)).removeprefix("src/"): path.read_text() for path in paths}


def includes():
    """Each source, with the project's headers that it includes."""
    return {name: re.findall(r'^#include "(?!sdt/)([^/"]+/[^"]+)"', text, re.M) for name, text in sources().items()}


def find_circle(texts):
    """Modules that call each other in a circle, or None. A module is a .c file together with its header."""
    owners, called = {}, {}
    for name, text in texts.items():
        module = name[:-2]
        code = re.sub(r'/\*.*?\*/|"(?:\\.|[^"\\\n])*"', "", text, flags=re.S)
        defined = re.findall(r"^(\w[^;{}=]*?)\b([a-z_0-9]+)\([^;{}]*\)\n\{", code, re.M)
        private = {function for before, function in defined if "static" in before and name.endswith(".c")}
        owners.update({function: module for _, function in defined if function not in private})
        bodies = "".join(re.findall(r"^\{.*?^\}", code, re.M | re.S))
        called.setdefault(module, set()).update(set(re.findall(r"(?<![.>\w])(\w+)\(", bodies)) - private)
    graph = {module: {owners.get(function, module) for function in functions} - {module}
             for module, functions in called.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def rank(path):
    return ORDER.index(path.split("/")[0])


class Layers(unittest.TestCase):
    def test_a_folder_includes_only_from_those_before_it(self):
        self.assertIn("engine/tracefs/rings.c", includes())
        backwards = [f"{source} includes {header}" for source, headers in includes().items()
                     for header in headers if rank(header) > rank(source)]
        self.assertEqual(backwards, [])

    def test_the_recorder_reaches_the_kernel_only_through_an_engine(self):
        self.assertNotRegex(sources()["engine/engine.h"], r"(?i)tracefs|uprobe|reuse")
        below = re.compile(r"kernel/|reconcile/|engine/(uprobes|\w+/)|process/perf_")
        self.assertTrue(any(map(below.match, includes()["engine/uprobes.c"])))
        self.assertEqual([f"{source} includes {header}" for source, headers in includes().items()
                          for header in headers if source.startswith("record/") and below.match(header)], [])

    def test_no_folder_has_over_twenty_sources(self):
        sizes = Counter(source.rpartition("/")[0] for source in includes() if source.endswith(".c"))
        self.assertEqual({folder: size for folder, size in sizes.items() if size > 20}, {})

    def test_no_modules_call_each_other_in_a_circle(self):
        self.assertIsNotNone(find_circle({"a.h": "static inline int a_get(void)\n{\n}\n",
                                          "a.c": "int a_run(void)\n{\n\tb_run();\n}\n",
                                          "b.c": "int b_run(void)\n{\n\ta_get();\n}\n"}))
        self.assertIsNone(find_circle(sources()))

    def test_each_public_function_has_a_comment_of_its_own(self):
        headers = "".join(path.read_text() for path in ROOT.glob("include/sdt/*.h"))
        functions = re.findall(r"^(.*)\n(?=SDT_API [^(]*?(\w+)\()", headers, re.M)
        self.assertGreater(len(functions), 50)
        self.assertEqual([name for before, name in functions if not before.endswith("*/")], [])
