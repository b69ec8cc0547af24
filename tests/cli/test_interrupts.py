"""Ctrl-C and SIGTERM to one process, at the moments that are worst for them."""

import signal
import time

import pytest

from smartnoise_jax.cli.main import COMMANDS

INTERRUPTED = (130, ["smartnoise: interrupted; finished work is kept."])

# Once the command is importing NumPy, arranges for Ctrl-C at some moment.
ARRANGE = """
import atexit, gc, os, sys, time
def ctrl_c(*_):
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(0.2)
def in_an_optional_import():
    try:
        ctrl_c()
    except BaseException as error:  # as compiled modules do
        raise ImportError("initialization failed") from error
def in_a_garbage_collection():
    gc.callbacks.append(ctrl_c)
    gc.collect()
    gc.callbacks.remove(ctrl_c)
def at_exit():
    atexit.register(ctrl_c)
moments = [{moment}]
def arrange(event, details):
    if event == "import" and details[0] == "numpy" and moments:
        moments.pop()()
sys.addaudithook(arrange)
"""

FLAGS = {
    "run": ["--data=bars.csv"],
    "inspect": ["--data=bars.csv"],
    "fetch": ["--symbols=A", "--start=never"],
    "predict": ["--run=.", "--data=bars.csv"],
    "update": ["--run=.", "--data=bars.csv"],
    "compare": ["--data=bars.csv"],
    "report": ["--run=."],
    "audit": ["--fn=numpy:copy", "--data=bars.csv"],
    "suite": ["--tasks=ett"],
}


@pytest.mark.parametrize("command", COMMANDS)
def test_ctrl_c_in_an_import_is_one_line_for_every_command(runs, command):
    before = ARRANGE.format(moment="in_an_optional_import")
    assert runs.last_words(runs.command(command, *FLAGS[command], before=before)) == INTERRUPTED


@pytest.mark.parametrize("moment", ["in_a_garbage_collection", "at_exit"])
def test_ctrl_c_is_never_swallowed(runs, moment):
    process = runs.command("inspect", "--data=bars.csv", before=ARRANGE.format(moment=moment))
    assert runs.last_words(process) == INTERRUPTED


def test_ctrl_c_does_not_wait_for_compiled_code(runs, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import hashlib\n"
        "def slow(rows):\n"
        "    print('busy', flush=True)\n"
        "    hashlib.pbkdf2_hmac('sha512', b'', b'', 2**30)\n"
    )
    process = runs.command("audit", f"--fn={tmp_path}/slow.py:slow", "--data=bars.csv")
    assert process.stdout.readline() == "busy\n"
    time.sleep(0.1)
    process.send_signal(signal.SIGINT)
    assert runs.last_words(process, 10) == INTERRUPTED


def test_sigterm_saves_and_ctrl_c_in_a_checkpoint_completes_it(runs, tmp_path):
    process = runs.start_paused(tmp_path)
    runs.signal_when_paused([process])
    assert runs.last_words(process, 30) == (143, ["smartnoise: terminated; finished work is kept."])
    assert runs.has_checkpoint(tmp_path)

    in_a_checkpoint = """
import os, sys
def ctrl_c(event, details):
    if event == "os.rename" and "lstm_paper" in str(details[0]):
        os.kill(os.getpid(), signal.SIGINT)
sys.addaudithook(ctrl_c)
"""
    before = set(tmp_path.glob("checkpoints/lstm_paper/0/*"))
    process = runs.start(tmp_path, "--checkpoint_seconds=0", before=in_a_checkpoint)
    assert runs.last_words(process) == INTERRUPTED
    after = set(tmp_path.glob("checkpoints/lstm_paper/0/*"))
    assert len(after) == len(before)
    assert after != before

    runs.finish(runs.start(tmp_path))
    runs.assert_same_as_unbroken(tmp_path)
