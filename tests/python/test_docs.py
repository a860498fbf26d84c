import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


def pages(with_torch):
    chosen = [page for page in PAGES if python_of(page) and ("import torch" in python_of(page)) == with_torch]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@pages(with_torch=False)
def test_the_python_of_a_page_runs(page, run_python, tmp_path):
    run_python(python_of(page), cwd=tmp_path)


@pages(with_torch=True)
def test_the_pytorch_of_a_page_runs(page, run_python, tmp_path, torch):
    run_python(python_of(page), cwd=tmp_path)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(
        r"```.*?```|`[^`\n]*`|^    .*?$", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE
    )
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
