"""What the documentation points to exists: its links and anchors, and the files of the architecture's map."""
import re
import unittest

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def files_in(*folders):
    return [path for folder in folders for path in (ROOT / folder).rglob("*")
            if path.is_file() and path.suffix != ".pyc"]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def links(page):
    """The file and the anchor of each link within the project."""
    return [((page.parent / path).resolve() if path else page, anchor)
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))]


def anchors(page):
    """As GitHub makes them of the headings."""
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


class Docs(unittest.TestCase):
    def test_links_and_anchors_resolve(self):
        self.assertEqual([(page.name, path.name, anchor) for page in PAGES for path, anchor in links(page)
                          if not path.exists() or anchor and anchor not in anchors(path)], [])

    def test_the_readme_leads_to_every_page(self):
        self.assertEqual(set(PAGES[1:]) - {path for path, _ in links(PAGES[0])}, set())

    def test_the_pages_that_the_source_names_exist(self):
        named = {name for path in files_in("src", "probe-cache", "include", "tests", ".ci")
                 for name in re.findall(rb"docs/[\w-]+\.md", path.read_bytes())}
        self.assertIn(b"docs/trace-format.md", named)
        self.assertEqual([name for name in named if not (ROOT / name.decode()).exists()], [])

    def test_the_files_of_the_architectures_map_exist(self):
        files = [str(path) for path in files_in("src", "probe-cache")]
        named = re.findall(r"`([\w/.]+\.[ch])`", (ROOT / "docs/architecture.md").read_text())
        self.assertIn("cli/command.c", named)
        self.assertEqual([name for name in named if not any(file.endswith("/" + name) for file in files)], [])
