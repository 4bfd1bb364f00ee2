"""Runs whole programs, and ends whatever they leave behind."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

from ranks import PATIENCE

EXAMPLES = Path(__file__).resolve().parents[3] / "examples" / "python"

START = """
        import os, sys, torch, torch.distributed as dist, sennit.torch
        dist.init_process_group("sennit")
        rank, x = dist.get_rank(), torch.ones(300_000, device=sys.argv[1])
        """


@contextlib.contextmanager
def started(*command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, command)), text=True, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            process.terminate()  # a launcher then ends its ranks
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def run(*command):
    with started(*command) as process:
        out, err = process.communicate(timeout=PATIENCE)
    return process.returncode, out, err


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def start_as_torchrun_does(size, source, device):
    """Gives all that the ranks print. Unlike torchrun, it lets the others go on when one dies."""
    shared = "MASTER_ADDR=127.0.0.1", f"MASTER_PORT={free_port()}", f"WORLD_SIZE={size}"
    program = sys.executable, "-c", textwrap.dedent(START + source), device
    with contextlib.ExitStack() as stack:
        ranks = [stack.enter_context(started("env", *shared, f"RANK={rank}", *program)) for rank in range(size)]
        outs, errs = zip(*[rank.communicate(timeout=PATIENCE) for rank in ranks], strict=True)
    return "".join(outs), "".join(errs)


def command(flags, source, device="cpu"):
    return "sennit", "run", *flags.split(), sys.executable, "-c", textwrap.dedent(START + source), device


def launch(flags, source, device="cpu"):
    return run(*command(flags, source, device))
