import re
import sys

import numpy as np
import pytest
from kit import LOOPBACK, PATIENCE, PROGRAMS, ROOT, launch, outcome, python, run, running
from ml_dtypes import bfloat16

import sennit

EXAMPLES = ROOT / "examples" / "python"


def test_collectives(transport):
    out = run(launch("-n", 4, sys.executable, PROGRAMS / "collectives.py"))
    assert sorted(re.findall(r"rank (\d) of 4", out)) == list("0123")


def test_half_types_and_averages(transport):
    assert run(launch("-n", 3, sys.executable, PROGRAMS / "halves.py")).split() == ["done"] * 3


@pytest.mark.parametrize("program", ["layouts.py", "modes.py"])
def test_ranks_that_check_themselves(transport, program):
    assert run(launch("-n", 2, sys.executable, PROGRAMS / program)).split() == ["done", "done"]


@pytest.mark.parametrize(("on", "end"), [("group", "pass"), ("group", "raise SystemExit"), ("group.split(0)", "pass")])
def test_two_roots_are_reported_by_the_end_of_with(on, end):
    source = f"""
        import numpy as np, sennit
        try:
            with sennit.join(listen="127.0.0.1:0") as group:
                {on}.broadcast(np.zeros(1), root=group.rank)
                {end}
        except sennit.Error as error:
            print(type(error).__name__)
        """
    assert "MismatchError" in run(launch("-n", 2, *python(source)))


def test_two_roots_are_reported_at_exit():
    source = "import sennit; group = sennit.join(listen='127.0.0.1:0'); group.broadcast(bytearray(1), root=group.rank)"
    with running(launch("-n", 2, *python(source))) as process:
        assert "root" in process.communicate(timeout=PATIENCE)[1].replace(source, "")


@pytest.mark.parametrize(("flag", "wait", "ranks"), [("--keep-going", 0.01, 3), ("--respawn=1", PATIENCE, 4)])
def test_training_survives_a_death(flag, wait, ranks):
    whole = run(launch("-n", 4, sys.executable, EXAMPLES / "train.py"))
    _, out, err = outcome(launch("-n", 4, flag, sys.executable, EXAMPLES / "train.py", "--kill", 0, "--wait", wait))
    assert "Traceback" not in err
    assert "4 ranks" in whole and f"{ranks} ranks" in out
    assert re.search(r"loss \S+", whole)[0] == re.search(r"loss \S+", out)[0]


def test_the_other_examples():
    assert run([sys.executable, EXAMPLES / "pair.py"]) == "received [0 1 2 3 4]\nread greeting: hello\n"
    assert run([sys.executable, EXAMPLES / "cluster.py"]) == "1.0\n"


@pytest.mark.parametrize(
    ("call", "errors"),
    [
        ("group.allreduce(np.zeros(3 + group.rank))", ["MismatchError", "MismatchError"]),
        ("group.allreduce(np.zeros(3, 'f2' if group.rank else 'u2'))", ["MismatchError", "MismatchError"]),
        ("group.allreduce(bytes(3) if group.rank else bytearray(3))", ["RevokedError", "ValueError"]),
    ],
)
def test_one_rank_s_mistake_wakes_the_other(call, errors):
    source = f"""
        import numpy as np, sennit
        group = sennit.join(listen="127.0.0.1:0")
        try:
            {call}
        except Exception as error:
            print(type(error).__name__)
        assert group.agree(True)
        """
    assert sorted(re.findall(r"\w+Error", run(launch("-n", 2, *python(source))))) == errors


def test_exit_leaves_the_job():
    source = """
        import sennit
        group = sennit.join(listen="127.0.0.1:0")
        if group.rank == 0:
            group.send(1, 1, b"bye")
        else:
            group.recv(0, 1, bytearray(3))
            try:
                group.recv(0, 1, bytearray(3))
            except sennit.PeerClosedError as error:
                print("rank", error.rank, "left")
        """
    assert "rank 0 left" in run(launch("-n", 2, *python(source)))


SHARED = np.zeros(4)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda g: g.allreduce(np.zeros(2), "mean"), ValueError, "must be one of sum"),
        (lambda g: g.allreduce(np.zeros(2, "c8"), "min"), TypeError, "complex64 takes sum, prod and avg, not min"),
        (lambda g: g.allreduce(np.zeros(2, "u2"), "avg"), TypeError, "avg needs floating-point numbers, not uint16"),
        (lambda g: g.allreduce(np.zeros(2, bfloat16), "or"), TypeError, "or needs integers or bools, not bfloat16"),
        (lambda g: g.allreduce(np.zeros(2, np.dtype(bfloat16).newbyteorder())), TypeError, "native byte order"),
        (lambda g: g.allreduce(np.zeros(5, "u1")[1:].view("f2")), ValueError, "not aligned"),
        (lambda g: g.reduce_scatter(np.zeros(2, bfloat16), np.zeros(2, "u2")), TypeError, "differ in type"),
        (lambda g: g.allreduce(np.zeros(2, np.dtype("f8").newbyteorder())), TypeError, "native byte order"),
        (lambda g: g.allreduce(np.lib.stride_tricks.as_strided(SHARED, (2, 4), (0, 8))), ValueError, "share memory"),
        (lambda g: g.allreduce(np.zeros(17, "u1")[1:].view("f8")), ValueError, "not aligned"),
        (lambda g: g.allreduce(b"abc"), ValueError, "read-only"),
        (lambda g: g.allreduce(np.zeros(2), "xor"), TypeError, "xor needs integers"),
        (lambda g: g.allgather(np.zeros(2), np.zeros(2, "i8")), TypeError, "differ in type"),
        (lambda g: g.allgather(np.zeros(2), np.zeros(3)), ValueError, "send has 2 elements and recv 3"),
        (lambda g: g.scatter(np.zeros(2), np.zeros(6)[::2]), ValueError, "not equal blocks"),
        (lambda g: g.alltoall(SHARED[:3], SHARED[1:]), ValueError, "overlap"),
        (lambda g: g.broadcast(np.zeros(2), root=1), ValueError, "root is 1"),
        (lambda g: g.send(-1, 0, b""), ValueError, "to is -1"),
        (lambda g: g.recv(0, 0, bytearray(1), timeout=0.01), TimeoutError, "deadline"),
        (lambda g: g.barrier(timeout=-1), ValueError, "timeout is -1"),
    ],
)
def test_bad_calls(call, error, words):
    with sennit.join(listen=LOOPBACK) as group, pytest.raises(error, match=words):
        call(group)
