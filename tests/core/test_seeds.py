import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import smartnoise_jax as sn
from smartnoise_jax.core.devices import share
from smartnoise_jax.core.seeds import MemberMapper


def draw(key):
    return {"x": jax.random.normal(key, (2,)), "pair": (jax.random.uniform(key), jnp.int32(3))}


@pytest.mark.parametrize("count", [1, 3, 4, 25])
def test_each_seed_gets_its_own_result_whatever_the_count(count):
    found = sn.map_seeds(draw, count)
    expected = jax.vmap(draw)(jax.vmap(jax.random.key)(np.arange(count)))
    jax.tree.map(lambda *pair: np.testing.assert_allclose(*pair, rtol=1e-6), found, expected)


def test_map_seeds_works_under_jit_and_grad_and_returns_keys():
    def total(scale):
        return sn.map_seeds(lambda key: scale * jax.random.uniform(key), 5).sum()

    assert jax.jit(jax.grad(total))(2.0) == pytest.approx(total(1.0))
    assert sn.map_seeds(lambda key: key, 5)[3] == jax.random.key(3)


@pytest.mark.parametrize("vectorise", [False, True])
def test_one_compilation_serves_any_number_of_members(vectorise):
    traces = []

    def scaled(member, shared):
        traces.append(1)
        return member * shared.sum()

    mapper, shared = MemberMapper(scaled, vectorise), share(np.ones(3))
    for count in (1, 8, 19):
        np.testing.assert_array_equal(mapper(np.arange(count), shared, 2), 3 * np.arange(count))
    assert len(traces) == 1


def test_a_new_mapper_sees_what_its_function_now_does():
    def scaled(member, _):
        return member * rate

    for rate in (1, 2):
        assert MemberMapper(scaled)(np.ones(1)) == rate


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="only CPU devices share memory")
def test_cpu_devices_share_one_copy_of_the_data():
    shards = share(np.ones((1000, 3))).addressable_shards
    assert len(shards) == 4
    assert len({shard.data.unsafe_buffer_pointer() for shard in shards}) == 1


def test_the_core_loads_no_heavy_library_and_defines_no_flag():
    program = (
        "import sys, smartnoise_jax as sn\n"
        "sn.fit_copula, sn.fit_noise, sn.map_seeds\n"
        "print(sorted({'flax', 'pandas', 'sklearn', 'orbax', 'absl.flags'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
