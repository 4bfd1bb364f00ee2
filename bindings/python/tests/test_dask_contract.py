"""What Dask expects of any scheme, beyond the comms of test_dask_comm.py."""

import os

import pytest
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
