"""Compiles a vector program for this CPU, and calls it from JAX through XLA's foreign interface.

The layout of XLA's structures is that of `jaxlib/include/xla/ffi/api/c_api.h`, which is stable.
"""

import ctypes
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from llvmlite import binding, ir

from smartnoise_jax.models.kernels.vectors import Buffer, Program

Shapes = tuple[tuple[int, ...], ...]

_API_VERSION, _METADATA = (0, 3), 1
# Byte offsets in a call frame, an extension, its metadata and a buffer.
_EXTENSION, _ARGUMENTS, _RESULTS = 8, 72, 112
_EXTENSION_TYPE, _EXTENSION_METADATA, _VERSION, _DATA = 8, 24, 24, 24
_POINTER, _INT = ir.PointerType(), ir.IntType(32)

_registering = threading.Lock()
_engines: list[Any] = []  # they own the machine code


def features() -> frozenset[str]:
    """What this CPU and its operating system offer, by LLVM's names."""
    return frozenset(name for name, has in binding.get_host_cpu_features().items() if has)


def do_nothing(program: Program, facts: None) -> None:
    """A program that any CPU can run."""


def call(write: Callable[..., None], facts: Any, arguments: Sequence[Any], results: Shapes) -> Any:
    """The results of the program that `write(program, facts, *buffers)` writes. All is float32."""
    name = register(write, facts, tuple(argument.shape for argument in arguments), results)
    shapes = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in results]
    return jax.ffi.ffi_call(name, shapes, vmap_method="sequential")(*arguments)


def register(write: Callable[..., None], facts: Any, arguments: Shapes, results: Shapes) -> str:
    """Compiles the program for these shapes, once, and gives the name by which XLA knows it."""
    with _registering:  # XLA refuses a second handler of one name
        return _registered(write, facts, arguments, results)


@functools.cache
def _registered(write: Callable[..., None], facts: Any, arguments: Shapes, results: Shapes) -> str:
    # A program that JAX has kept on disk finds its kernel by name, so the name must say all.
    name = f"{write.__module__}.{write.__name__}{facts}{arguments}{results}"
    module = ir.Module()
    handler = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER]), "handler")
    builder, frame = ir.IRBuilder(handler.append_basic_block()), handler.args[0]
    _answer_metadata(builder, frame)
    buffers = [
        Buffer(builder, _read(builder, frame, part, 8 * place, _DATA), shape)
        for part, shapes in ((_ARGUMENTS, arguments), (_RESULTS, results))
        for place, shape in enumerate(shapes)
    ]
    write(Program(builder, "avx512f" in features()), facts, *buffers)
    builder.ret(_POINTER(None))  # no error
    function = ctypes.CFUNCTYPE(None)(_compiled(module))
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(function), platform="cpu")
    return name


def _answer_metadata(builder: ir.IRBuilder, frame: ir.Value) -> None:
    """XLA first calls a handler with no buffers, to ask which version it is written for."""
    extension = _read(builder, frame, _EXTENSION)
    with builder.if_then(builder.icmp_unsigned("!=", extension, _POINTER(None))):
        kind = builder.load(_field(builder, extension, _EXTENSION_TYPE), typ=_INT)
        with builder.if_then(builder.icmp_signed("==", kind, _INT(_METADATA))):
            metadata = _read(builder, extension, _EXTENSION_METADATA)
            for place, number in enumerate(_API_VERSION):
                builder.store(_INT(number), _field(builder, metadata, _VERSION + 4 * place))
            builder.ret(_POINTER(None))


def _field(builder: ir.IRBuilder, pointer: ir.Value, offset: int) -> ir.Value:
    return builder.gep(pointer, [_INT(offset)], source_etype=ir.IntType(8))


def _read(builder: ir.IRBuilder, pointer: ir.Value, *offsets: int) -> ir.Value:
    """Follows the pointer at each offset in turn."""
    for offset in offsets:
        pointer = builder.load(_field(builder, pointer, offset), typ=_POINTER)
    return pointer


def _compiled(module: ir.Module) -> int:
    """The address of its handler's machine code."""
    binding.check_jit_execution()
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), jit=True
    )
    parsed = binding.parse_assembly(str(module))
    # The program is laid out by hand, and needs only its variables put into registers.
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.run(parsed, binding.create_pass_builder(machine, binding.PipelineTuningOptions()))
    engine = binding.create_mcjit_compiler(parsed, machine)
    _engines.append(engine)
    return engine.get_function_address("handler")
