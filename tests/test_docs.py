import re

import pytest
import typer

from despur.cli.main import app
from support.examples import ROOT, despur_commands

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_has_the_options_that_it_is_given(page):
    for words in despur_commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known


def test_the_readme_lists_every_page():
    assert all(f"(docs/{page.name})" in prose(PAGES[0]) for page in PAGES[2:])


def test_each_file_that_the_architecture_names_exists():
    names = re.findall(r"`(\w+/[a-z_/]+\.(?:py|yaml|md))`", prose(ROOT / "docs/architecture.md"))
    assert names
    for name in names:
        assert (ROOT / name).exists() or (ROOT / "platform/despur" / name).exists(), name


@pytest.mark.parametrize("name", ["speed.md", "findings.md", "search.md", "statistics.md"])
def test_each_benchmark_that_a_page_quotes_exists(name):
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    scripts = re.findall(r"(?:`|`python |benchmarks/)(\w+\.py)\b", page)
    assert scripts
    assert [script for script in scripts if not (ROOT / "benchmarks" / script).exists()] == []
