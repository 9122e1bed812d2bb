"""The manual's links lead somewhere, and its benchmark tables have a script that writes them."""

import re
from pathlib import Path

from needletrace import __version__

CHECKOUT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text("utf-8") for path in [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]
}


def anchors(text):
    titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_has_its_file_and_its_heading():
    broken = []
    for page, text in PAGES.items():
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = page.parent.joinpath(name or page.name).resolve()
            if not target.exists() or (anchor and anchor not in anchors(target.read_text("utf-8"))):
                broken.append(f"{page.name}: {name}#{anchor}")
    assert broken == []


def test_each_table_of_figures_is_written_by_a_script():
    scripts = "".join(path.read_text("utf-8") for path in CHECKOUT.glob("benchmarks/*.py"))
    sections = re.split(r"^#+ ", PAGES[CHECKOUT / "docs" / "benchmarks.md"], flags=re.MULTILINE)
    titles = [each.partition("\n")[0] for each in sections if re.search(r"\| [\d.]+%? \|", each)]
    assert titles
    assert [title for title in titles if f'"{title}"' not in scripts] == []


def test_the_changelog_has_this_version():
    assert f"\n## {__version__}\n" in PAGES[CHECKOUT / "CHANGELOG.md"]
