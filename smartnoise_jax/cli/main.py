"""`smartnoise COMMAND`: picks the command's module, parses its flags and reports errors."""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence

lazy from absl import flags

from smartnoise_jax.errors import InputError
from smartnoise_jax.interrupts import run_as_program, stop_line
lazy from smartnoise_jax.limits import limit_thread_pools

# Each module has define_flags(values) and main(values). They import the library lazily, so that
# --help is instant.
COMMANDS = {
    "run": "train every arm with many seeds, and say whether a gain is real",
    "inspect": "show how a data file is read",
    "fetch": "download bars from Yahoo Finance or a crypto exchange",
    "predict": "forecast new data with a finished run",
    "update": "refit a finished run on newer data, and score its forecasts since",
    "compare": "say whether a gain is real, for forecasts that were made anywhere",
    "report": "write a run's report again, or on other terms of trade, without training",
    "audit": "check a function for look-ahead",
    "suite": "compare the arms over a suite of tasks",
}


def main(argv: Sequence[str] | None = None) -> None:
    """Runs one command. Bad input exits with status 2 and one message.

    With no `argv` it is the whole program: it takes over the signals, and ends the process.
    """
    if argv is None:
        run_as_program(_program)
    name, *arguments = argv or ["--help"]
    try:
        if name in ("--help", "-h", "help"):
            print("usage: smartnoise COMMAND [--help] [FLAGS]\n")
            print("\n".join(f"  {command:9}{summary}" for command, summary in COMMANDS.items()))
        else:
            _run_command(name, arguments)
        print(end="", flush=True)  # here, where a full disk is still reported
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Keep the exit's flush from failing again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        print(f"smartnoise: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print(stop_line(signal.SIGINT), file=sys.stderr)
        sys.exit(130)


def _program() -> None:
    limit_thread_pools()
    gc.set_threshold(100_000)  # imports and tracing make many objects, and little garbage
    main(sys.argv[1:])


def _run_command(name: str, arguments: list[str]) -> None:
    if name not in COMMANDS:
        raise InputError(f"unknown command {name!r}; the commands are {', '.join(COMMANDS)}.")
    command = importlib.import_module(f"smartnoise_jax.cli.{name}")
    values = flags.FlagValues()
    command.define_flags(values)
    if {"--help", "-h"} & set(arguments):
        print(f"smartnoise {name}: {COMMANDS[name]}\n")
        for flag in (values[flag_name] for flag_name in values):
            default = f" (default: {flag.default})" if flag.default else ""
            print(f"  --{flag.name}\n      {flag.help.splitlines()[0].rstrip(';')}{default}")
        return
    try:
        _, *stray = values([name, *arguments])
    except flags.Error as error:
        raise InputError(str(error)) from None
    if stray:
        raise InputError(f"unexpected argument {stray[0]!r}; see `smartnoise {name} --help`.")
    if hasattr(sys.stdout, "reconfigure"):
        # A symbol may be in any script, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    command.main(values)
