import functools
import inspect
import re
from pathlib import Path

import pytest
import tilewright as tw

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]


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


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(
        r"```.*?```|`[^`\n]*`|^    .*?$", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE
    )
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def reference():
    """Each name in the Python reference, after `tw.`, with its parameters or with ""."""
    return re.findall(r"`tw\.([\w.]+)(\(.*?\))?`", (ROOT / "docs/python-api.md").read_text(encoding="utf-8"))


def parameters_of(function):
    return [(each.name, each.kind, each.default) for each in inspect.signature(function).parameters.values()]


def test_the_reference_has_every_public_name():
    public = {*tw.__all__} - {"ops", "testing", "tuning"}
    public |= {f"testing.{name}" for name in tw.testing.__all__} | {f"tuning.{name}" for name in tw.tuning.__all__}
    public |= {f"ops.{name}" for name, value in vars(tw.ops).items() if callable(value) and not name.startswith("_")}
    assert public - {name for name, _ in reference()} == set()


def test_the_reference_agrees_with_the_package():
    for name, parameters in reference():
        found = functools.reduce(getattr, name.split("."), tw)
        if parameters:
            assert parameters_of(eval(f"lambda {parameters[1:-1]}: None")) == parameters_of(found), name
