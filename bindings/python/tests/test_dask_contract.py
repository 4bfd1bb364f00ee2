"""What Dask expects of any scheme, beyond the comms of test_dask_comm.py."""

import asyncio
import contextlib
import os

import numpy as np
import pytest
from distributed.comm import connect, listen
from distributed.protocol import to_serialize
from kit import need, python, run


def test_each_wildcard_takes_the_comms_that_it_does_on_tcp():
    need("unshare", "ip")
    if os.geteuid() != 0:
        pytest.skip("needs root, to make a network namespace")
    source = """
        import asyncio, subprocess
        from distributed.comm import listen
        from sennit.dask import SennitConnector

        async def reaches(address):
            try:
                await (await SennitConnector().connect(address)).read()  # the listener's greeting
            except OSError:
                return False
            return True

        async def main():
            for host in "", "0.0.0.0", "[::]":
                async with listen(f"sennit://{host}:0", print) as listener:
                    port = listener.get_host_port()[1]
                    print([await reaches(f"{ip}:{port}") for ip in ("127.0.0.1", "[::1]")])

        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        asyncio.run(main())
        """
    out = run(["unshare", "--net", *python(source)], quiet=False)
    assert out.splitlines() == ["[True, True]", "[True, False]", "[False, True]"]


async def test_no_array_keeps_the_memory_of_another_or_of_its_header():
    sizes = [8, 8, 5000, 5000, 1 << 20, 1 << 20]
    message = {"text": bytes(3000), "arrays": [to_serialize(np.zeros(size, "u1")) for size in sizes]}
    async with listen("sennit://127.0.0.1", lambda comm: comm.write(message)) as listener:
        comm = await connect(listener.contact_address)
        owners = list((await comm.read())["arrays"])
        await comm.close()
    for i, owner in enumerate(owners):
        while (under := owner.obj if isinstance(owner, memoryview) else getattr(owner, "base", None)) is not None:
            owners[i] = owner = under
    assert [memoryview(owner).nbytes for owner in owners] == sizes


@contextlib.asynccontextmanager
async def comms():
    accepted = asyncio.Queue()
    async with listen("sennit://127.0.0.1", accepted.put) as listener:
        ends = await connect(listener.contact_address), await accepted.get()
        yield ends
        await asyncio.gather(*(end.close() for end in ends))


@pytest.mark.parametrize("size", [1000, 100_000, 1_000_000])
async def test_an_array_may_change_after_its_write(transport, size):
    async with comms() as (near, far):
        array = np.zeros(size, "u1")
        for turn in range(0, 20, 2):
            for _ in range(2):
                await near.write(to_serialize(array))
                array += 1
            assert [set(np.unique(await far.read())) for _ in range(2)] == [{turn}, {turn + 1}]


@pytest.mark.parametrize(
    ("make", "offloads"),
    [
        (lambda array: array, 0),
        (lambda array: array.reshape(2, -1).T, 0),
        (lambda array: [(1, "a", array)], 0),
        (lambda array: array[::-1], 2),
        (lambda array: array.view("M8[s]"), 2),
        (lambda array: array.tobytes(), 2),
        (lambda array: np.array_split(array, 300), 2),
    ],
)
async def test_only_plain_arrays_stay_on_the_event_loop(monkeypatch, make, offloads):
    async def offload(work):
        offloaded.append(work)
        return work()

    offloaded, sent = [], make(np.arange(2 << 20))
    monkeypatch.setattr("distributed.comm.utils.offload", offload)
    async with comms() as (near, far):
        await near.write({"data": to_serialize(sent)})
        np.testing.assert_equal((await far.read())["data"], sent)
    assert len(offloaded) == offloads
