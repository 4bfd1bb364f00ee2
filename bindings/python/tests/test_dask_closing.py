import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

from kit import PROGRAMS, run

ROUNDS = int(os.environ.get("CLOSING_ROUNDS", "3"))

# What Dask logs of its own, whatever the scheme. docs/reference/dask.md lists them.
RECONNECTING = r"distributed\.client - ERROR - \n.* in _reconnect\n.*CancelledError\n"
DASKS_OWN = [
    RECONNECTING,
    r"distributed\.batched - INFO - Batched Comm Closed .*",
    r"distributed\.worker - ERROR - Failed to communicate with scheduler during heartbeat.*",
    r"distributed\.scheduler - WARNING - Removing worker [^\n]* caused the cluster to lose[^\n]*\n",
    r"distributed\.scheduler - WARNING - Received heartbeat from unregistered worker[^\n]*\n",
    r"distributed\.worker - WARNING - Scheduler was unaware of this worker[^\n]*\n",
    r"distributed\.[\w.]+ - INFO - [^\n]*\n",
]
# Tornado's, with no log header: the loop has stopped just as the wait of Dask's BatchedSend timed out.
BATCH_TIMER = """Future exception was never retrieved
future: <Future finished exception=TimeoutError('Timeout')>
TimeoutError: Timeout
"""


def records(directory):
    for log in directory.iterdir():
        yield from filter(None, re.split(r"(?m)^\d{4}-\d\d-\d\d [\d:,]+ - ", log.read_text().replace(BATCH_TIMER, "")))


def test_every_order_of_closing_is_quiet(tmp_path):
    def close_in_every_order(scheme):
        (tmp_path / scheme).mkdir(exist_ok=True)
        run([sys.executable, PROGRAMS / "closing.py", scheme, tmp_path / scheme])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(close_in_every_order, ["tcp", *["sennit"] * ROUNDS]))
    assert len(list((tmp_path / "sennit").iterdir())) == 6 * ROUNDS
    for record in records(tmp_path / "sennit"):
        assert any(re.fullmatch(pattern, record, re.DOTALL) for pattern in DASKS_OWN), record
        assert not re.search(r"(?i)connection reset|PeerLostError|peer \w+ lost", record), record
    assert any(re.fullmatch(RECONNECTING, record, re.DOTALL) for record in records(tmp_path / "tcp"))
