"""The manual's links, anchors and source paths lead somewhere."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
READMES = [ROOT / folder / "README.md" for folder in (".", "benchmarks", "examples")]
PAGES = [*READMES, *sorted((ROOT / "docs").rglob("*.md"))]
SOURCE_PATH = re.compile(
    r"(?<![\w./-])(?:\.ci|benchmarks|docs|examples|flows|k8s|openworld|operators|schemas|tests)/[\w./-]*"
)
MADE_BY_THE_READER = "k8s/overlays/mine"

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def links(page):
    """Each relative link, as its file and its anchor."""
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


@each_page
def test_named_source_paths_exist(page):
    without_links = re.sub(r"\]\([^)]*\)", "", page.read_text(encoding="utf-8"))
    named = {path.rstrip(".") for path in SOURCE_PATH.findall(without_links)}
    missing = {path for path in named if not (ROOT / path).exists()}
    assert {path for path in missing if not path.startswith(MADE_BY_THE_READER)} == set()


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {path for path, _ in links(index)}
    assert {page.resolve() for page in (ROOT / "docs").rglob("*.md") if page != index} - listed == set()
