import ast
import doctest
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from arch.data import sp500

import smartnoise_jax

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(p.relative_to(ROOT).as_posix() for p in ROOT.glob("docs/**/*.md"))]
NOT_RUN = ["docs/how-to/fetch.md"]  # it downloads


def python_of(page):
    """The page's blocks, each padded so that a traceback gives its line on the page."""
    text = (ROOT / page).read_text("utf-8")
    blocks = re.finditer(r"```python\n(.*?)```", text, re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in blocks]


def prose_of(path):
    return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)


def links_of(path):
    return re.findall(r"\]\((?!\w+:)([^)]*)\)", prose_of(path))


def anchors_of(path):
    """The headings, as GitHub spells them in a link."""
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.fixture
def compiled_as_for_users(monkeypatch):
    monkeypatch.delenv("XLA_FLAGS")


@pytest.mark.usefixtures("compiled_as_for_users")
@pytest.mark.parametrize("name", ["plain_jax", "flax_nnx"])
def test_in_each_example_the_noise_lowers_the_test_loss(name, pytestconfig):
    command = [sys.executable, pytestconfig.rootpath / "examples" / f"{name}.py"]
    plain, noisy = map(float, re.findall(r"\d+\.\d+", subprocess.check_output(command, text=True)))
    assert noisy < 0.9 * plain


@pytest.mark.usefixtures("compiled_as_for_users")
def test_the_classifier_tells_winter_from_summer(pytestconfig, shared):
    program = pytestconfig.rootpath / "examples" / "classify.py"
    command = [sys.executable, program, shared / "data" / "ucr" / "ItalyPowerDemand"]
    assert float(subprocess.check_output(command, text=True).split()[-1]) > 0.9


@pytest.mark.parametrize(
    "page", [page for page in PAGES if python_of(page) and page not in NOT_RUN]
)
def test_the_python_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sp500.load().to_csv("prices.csv")  # as the tutorial makes it
    with (
        mock.patch.dict(smartnoise_jax.TASKS),
        mock.patch.dict(smartnoise_jax.MODELS),
        mock.patch.dict(smartnoise_jax.AUGMENTATIONS),
    ):
        names = {"__name__": "__main__"}
        for block in python_of(page):
            exec(compile(block, ROOT / page, "exec"), names)


@pytest.mark.parametrize("page", NOT_RUN)
def test_the_python_that_cannot_run_imports_what_exists(page):
    statements = ast.parse("".join(python_of(page))).body
    imports = [line for line in statements if isinstance(line, ast.Import | ast.ImportFrom)]
    assert imports
    exec(compile(ast.Module(imports), ROOT / page, "exec"), {})


def test_every_relative_link_and_anchor_resolves():
    broken = []
    for page in (*PAGES, "CHANGELOG.md"):
        for link in links_of(ROOT / page):
            path, _, anchor = link.partition("#")
            target = (ROOT / page).parent / path if path else ROOT / page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page}: {link}")
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(PAGES) - set(links_of(ROOT / "README.md")) == {"README.md"}


def test_every_public_name_has_a_docstring_with_an_example():
    for name in smartnoise_jax.__all__:
        thing = getattr(smartnoise_jax, name)
        if inspect.isfunction(thing) or inspect.isclass(thing):
            assert ">>>" in thing.__doc__, name
        if inspect.isfunction(thing):
            gives = inspect.signature(thing).return_annotation not in (None, "None")
            assert "Args:" in thing.__doc__ and ("Returns:" in thing.__doc__ or not gives), name


def test_the_docstrings_examples_hold():
    modules = pkgutil.walk_packages(smartnoise_jax.__path__, "smartnoise_jax.")
    names = [module.name for module in modules if not module.name.endswith("__main__")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 20
