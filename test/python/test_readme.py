"""The README's examples run and print what it shows, and the manual's links lead somewhere."""

import re

import pytest

from tools import ROOT

README = ROOT / "README.md"
PAGES = sorted((ROOT / "docs").glob("*.md"))


def code_blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", README.read_text(), re.DOTALL | re.MULTILINE)


def visible_lines(text):
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def test_examples_print_what_is_shown(new_database, folder):
    db = new_database(extension=False)
    examples = list(zip(code_blocks("sql"), code_blocks("text"), strict=True))
    assert examples
    script = folder / "example.sql"
    for sql, shown in examples:
        script.write_text(sql)
        options = ["-Xq", "-v", "ON_ERROR_STOP=1", "-f", str(script)]
        printed = db.cluster.run("psql", *options, database=db.database)
        assert visible_lines(printed) == visible_lines(shown)


def test_every_page_is_listed():
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in README.read_text()] == []


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_resolve(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
