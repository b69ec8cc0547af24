"""An LSTM layer as two Pallas kernels for NVIDIA's Hopper GPUs (H100, H200), in bfloat16.

A block of threads takes 64 windows through all steps, with the weights in shared memory and the
state in registers. The way back computes the gates again, which costs less than reading them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import pallas as pl
from jax.pallas import mosaic_gpu as gpu
from jaxtyping import Array

from smartnoise_jax.models.kernels import cell, twin
from smartnoise_jax.models.stack import Steps

_WIDEST = 64  # inputs or units; the gates of more do not fit the registers
_ROWS = 64  # of a product on the matrix units
_ALIGNMENT = 32


def fits(layers: Sequence[tuple[Array, Array]], steps: Steps) -> bool:
    return max(steps.shape[2], *(len(bias) // 4 for _, bias in layers)) <= _WIDEST


def layer(kernel: Array, bias: Array, steps: Steps) -> Steps:
    """Every step's hidden state. Padded units have no weights, so they stay at zero."""
    (_, batch, inputs), hidden = steps.shape, len(bias) // 4
    parts = jnp.split(kernel.reshape(-1, 4, hidden), [inputs])
    kernel = jnp.concatenate([twin.padded(own, _ALIGNMENT, 1, _ALIGNMENT) for own in parts])
    bias = twin.padded(bias.reshape(4, hidden), 1, _ALIGNMENT)
    steps = twin.padded(steps, 1, _ROWS, _ALIGNMENT)
    return _recur(kernel.reshape(len(kernel), -1), bias, steps)[:, :batch, :hidden]


@jax.custom_vjp
def _recur(kernel: Array, bias: Array, steps: Steps) -> Steps:
    return _forward(kernel, bias, steps)[0]


def _forward(kernel: Array, bias: Array, steps: Steps) -> tuple[Steps, Any]:
    def run(kernel: Array, bias: Array, steps: Steps) -> Any:
        units = bias.shape[1]
        made = [(units, jnp.bfloat16), (units, jnp.float32), (len(kernel), jnp.bfloat16)]
        outputs, *kept = _through_time(_step, kernel, bias, [_rounded(steps)], made, reverse=False)
        return outputs.astype(jnp.float32), *kept

    outputs, *kept = twin.keeping(run)(kernel, bias, steps)
    return outputs, ((kernel, bias, steps), *kept)


def _backward(saved: Any, d_outputs: Steps) -> tuple[Array, Array, Steps]:
    def gradients(arguments: Any, memories: Array, seen: Array, d_outputs: Steps) -> Any:
        kernel, bias, steps = arguments
        made = [(bias.size, jnp.bfloat16), (steps.shape[2], jnp.bfloat16)]
        given = [memories, seen, _rounded(d_outputs)]
        d_drives, d_steps = _through_time(_step_back, kernel, bias, given, made, reverse=True)
        d_kernel = jnp.einsum("tbi,tbo->io", seen, d_drives, preferred_element_type=jnp.float32)
        d_bias = d_drives.sum((0, 1), jnp.float32).reshape(bias.shape)
        return d_kernel, d_bias, d_steps.astype(jnp.float32)

    return twin.differentiable(gradients, twin.gradients)(*saved, d_outputs)


_recur.defvjp(_forward, _backward)


def _step(weights: Any, bias: Any, blocks: Sequence[Any], memory: Array, hidden: Array) -> Any:
    inputs, output, earlier_memory, seen = blocks
    _store(seen, [inputs[...], hidden])
    earlier_memory[...] = memory
    memory, _, hidden = cell.advance(_gates(seen, weights, bias), memory)
    output[...] = _rounded(hidden)
    return memory, hidden


def _step_back(
    weights: Any, bias: Any, blocks: Sequence[Any], d_memory: Array, d_hidden: Array
) -> Any:
    earlier_memory, seen, d_output, d_drives, d_inputs = blocks
    gates, memory = _gates(seen, weights, bias), earlier_memory[...]
    shown = cell.advance(gates, memory)[1]
    d_hidden += d_output[...].astype(jnp.float32)
    d_own, d_memory = cell.slopes(gates, memory, shown, d_memory, d_hidden)
    _store(d_drives, d_own)
    d_seen, inputs = _product(d_drives, weights.transpose((1, 0))), d_inputs.shape[1]
    d_inputs[...] = _rounded(d_seen[:, :inputs])
    return d_memory, d_seen[:, inputs:]


def _gates(seen: Any, weights: Any, bias: Any) -> list[Array]:
    drives, units = _product(seen, weights), bias.shape[1]
    return cell.gates_of(
        [
            drives[:, gate * units : (gate + 1) * units]
            + jax.lax.broadcast_in_dim(bias[gate], (_ROWS, units), [1])
            for gate in range(4)
        ]
    )


def _product(left: Any, right: Any) -> Array:
    def multiply(total: Any) -> Array:
        gpu.wgmma(total, left, right)
        return total[...]

    return pl.run_scoped(multiply, gpu.ACC((_ROWS, right.shape[1]), jnp.float32))


def _store(block: Any, parts: Sequence[Array]) -> None:
    """Side by side, rounded, and ready to be an operand."""
    start = 0
    for part in parts:
        block[:, start : start + part.shape[1]] = _rounded(part)
        start += part.shape[1]
    gpu.commit_smem()


def _rounded(array: Array) -> Array:
    return array.astype(jnp.bfloat16)


def _through_time(
    step: Callable[..., Any],
    kernel: Array,
    bias: Array,
    given: Sequence[Array],
    made: Sequence[tuple[int, Any]],
    reverse: bool,
) -> Any:
    """Scans `step` from a zero state. It reads blocks of `given`, and fills those of new arrays.

    All are `[time, batch, width]`, and `made` has each new one's width and type.
    """
    length, batch, _ = given[0].shape

    def program(kernel_ref: Any, bias_ref: Any, *refs: Any) -> None:
        *arrays, weights, shifts, arrival = refs
        gpu.copy_gmem_to_smem(kernel_ref, weights, arrival)
        gpu.copy_gmem_to_smem(bias_ref, shifts, arrival)
        gpu.barrier_wait(arrival)
        rows = jax.lax.axis_index("rows")
        blocks = [
            gpu.BlockSpec(
                (None, _ROWS, array.shape[2]), lambda t: (length - 1 - t if reverse else t, rows, 0)
            )
            for array in arrays
        ]
        zeros = gpu.layout_cast(jnp.zeros((_ROWS, bias.shape[1]), jnp.float32), gpu.Layout.WGMMA)
        gpu.emit_pipeline(
            lambda _, *own: step(weights, shifts, own[:-1], *own[-1]),
            grid=(length,),
            in_specs=blocks[: len(given)],
            out_specs=blocks[len(given) :],
            max_concurrent_steps=2,
            init_carry=(zeros, zeros),
        )(*arrays)

    return gpu.kernel(
        program,
        out_type=[jax.ShapeDtypeStruct((length, batch, width), kind) for width, kind in made],
        scratch_types=[
            gpu.SMEM(kernel.shape, jnp.bfloat16),
            gpu.SMEM(bias.shape, jnp.float32),
            gpu.Barrier(num_arrivals=2),
        ],
        grid=(batch // _ROWS,),
        grid_names=("rows",),
        compiler_params=gpu.CompilerParams(approx_math=True, reduction_scratch_bytes=0),
        kernel_name=f"lstm{step.__name__}",
    )(_rounded(kernel), bias, *given)
