"""What Dask expects of any scheme, beyond the comms of test_dask_comm.py."""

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
