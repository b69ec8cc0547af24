import doctest
import importlib
import inspect
import pkgutil
import re
import subprocess
import sys

import pytest

import smartnoise_jax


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
    "page", ["fit", "library", "extending", "verdict", "compare", "carried-noise", "ranking"]
)
def test_the_python_on_a_page_runs(page, pytestconfig, tmp_path):
    text = (pytestconfig.rootpath / "docs" / f"{page}.md").read_text("utf-8")
    program = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    assert "sn." in program
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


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
