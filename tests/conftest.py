import gc
import importlib.util
import os
import socket
from pathlib import Path

import hypothesis
import jax
import jaxtyping._import_hook
import pytest

# libcurl would escape the socket guard below.
os.environ["YF_DISABLE_CURL_CFFI"] = "1"
# The tests' networks are tiny, so compiling them well takes longer than running them slowly.
os.environ["XLA_FLAGS"] = (
    f"{os.environ.get('XLA_FLAGS', '')} --xla_backend_optimization_level=0 "
    "--xla_llvm_disable_expensive_passes=true --xla_cpu_parallel_codegen_split_count=1 "
    "--xla_cpu_opt_preset=FAST_COMPILE"
)
# Each core has a worker already, and further threads would spin while they wait for it.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
# Several processes share a GPU, and the first would take most of its memory.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# jaxtyping 0.3.11's hook predates two changes to importlib in Python 3.15.
_hook, _to_code = jaxtyping._import_hook, jaxtyping._import_hook._JaxtypingLoader.source_to_code
_hook.cache_from_source = lambda path, _, **named: importlib.util.cache_from_source(path, **named)
_hook._JaxtypingLoader.source_to_code = lambda self, data, path, *_: _to_code(self, data, path)
gc.set_threshold(100_000)  # as the command line does
jax.config.update("jax_num_cpu_devices", 4)
hypothesis.settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=25, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def compilation_cache(pytestconfig):
    """Compiling is half of the suite's time, so workers, subprocesses and later runs share it.

    The user's own cache is left alone. `pytest --cache-clear` empties this one.
    """
    folder = str(pytestconfig.cache.mkdir("compiled"))
    for name, value in {
        "compilation_cache_dir": folder,
        "persistent_cache_min_compile_time_secs": 0.03,
    }.items():
        jax.config.update(f"jax_{name}", value)
        os.environ[f"JAX_{name.upper()}"] = str(value)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    resolve = socket.getaddrinfo

    def resolve_loopback(host, *args, **kwargs):
        assert host in ("127.0.0.1", "::1", "localhost", None), f"a test reached for {host}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback)


@pytest.fixture(scope="session")
def shared():
    """A folder of real data and sample files beside the checkout, which not everyone has."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared folder")
    return folder


@pytest.fixture(autouse=True)
def strict_rank_promotion(request):
    """What users put in their own loops must also suit those who forbid silent broadcasting."""
    is_strict = request.path.parent.name in ("core", "augment")
    with jax.numpy_rank_promotion("raise" if is_strict else "allow"):
        yield
