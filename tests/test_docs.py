"""The manual's snippets run, its links resolve and its tables are well formed."""

import re
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import superpix

ROOT = Path(__file__).parents[1]
CODE_BLOCK = re.compile(r"^ *```(.*?)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
TABLE = re.compile(r"(?:^ *\|.*\n?)+", re.MULTILINE)
TABLE_DELIMITER = re.compile(r"\|( *:?-+:? *\|)+")
parametrize_pages = pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda path: path.stem
)


def find_snippets(page, language):
    return [code for name, code in CODE_BLOCK.findall(page.read_text()) if name == language]


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def find_anchors(text):
    """Return the anchors of the headings, as GitHub and MyST derive them."""
    headings = re.findall(r"^#+ +(.*?) *$", text, re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in headings)
    return {
        f"{slug}-{index}" if index else slug
        for slug, count in slugs.items()
        for index in range(count)
    }


def find_broken_links(page):
    broken_links = []
    for link in re.findall(r"\]\((?!https:)([^)]*)", read_prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in find_anchors(read_prose(target))):
            broken_links.append(link)
    return broken_links


def find_malformed_tables(text):
    """Return the first row of each table with a misplaced header or unequal column counts."""
    first_rows = []
    for table in TABLE.findall(text):
        rows = [row.strip() for row in table.splitlines()]
        delimiters = [index for index, row in enumerate(rows) if TABLE_DELIMITER.fullmatch(row)]
        separator_counts = {len(re.findall(r"(?<!\\)\|", row)) for row in rows}
        if delimiters != [1] or len(rows) < 3 or len(separator_counts) > 1:
            first_rows.append(rows[0])
    return first_rows


@parametrize_pages
def test_snippets_run(page, working_directory):
    variables = {}  # The Python snippets of a page share their variables.
    for snippet in find_snippets(page, "python"):
        exec(compile(snippet, page, "exec"), variables)
    for command in re.findall(r"\bsuperpix [^&\n]*", "".join(find_snippets(page, "sh"))):
        arguments = [sys.executable, "-m", *shlex.split(command, comments=True)]
        subprocess.run(arguments, check=True, timeout=300)


@parametrize_pages
def test_link_targets_and_anchors_exist(page):
    assert find_broken_links(page) == []


@parametrize_pages
def test_tables_start_with_a_header_and_have_equal_column_counts(page):
    assert find_malformed_tables(read_prose(page)) == []


def test_broken_links_are_detected(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# A `b`, c\n[1](#a-b-c) [2](a.md#a-b-c) [3](#d) [4](a.md#d) [5](b.md)\n")
    assert find_broken_links(page) == ["#d", "a.md#d", "b.md"]


@pytest.mark.parametrize(
    ("text", "is_malformed"),
    [
        ("| a | b |\n|---|--:|\n| 1 | 2 \\| 3 |\n", False),
        ("| 1 | 2 |\n| a | b |\n|---|---|\n", True),
        ("| a | b |\n|---|---|\n| 1 |\n", True),
        ("| a | b |\n|---|---|\n", True),
        ("| 1 | 2 |\n", True),
    ],
)
def test_malformed_tables_are_detected(text, is_malformed):
    assert bool(find_malformed_tables(text)) == is_malformed


def test_reference_lists_every_public_callable():
    actual = set(re.findall(r"^   (\w+)$", (ROOT / "docs/reference.md").read_text(), re.MULTILINE))
    modules = superpix, superpix.metrics, superpix.ximgproc
    assert actual == {
        name for module in modules for name in module.__all__ if callable(getattr(module, name))
    }
