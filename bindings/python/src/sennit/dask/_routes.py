"""Names, and the local address that leads to each."""

import asyncio
import socket


async def resolve(host: str) -> list[str]:
    """Gives a host's addresses, those of IPv4 first."""
    try:
        found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=socket.AI_NUMERICHOST)
    except socket.gaierror:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return sorted(dict.fromkeys(str(each[4][0]) for each in found), key=lambda ip: ":" in ip)


def route(ip: str, port: int) -> tuple[str, str]:
    """Gives the local and remote address of a connection to ip. It sends nothing."""
    with socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.connect((ip, port))
        return probe.getsockname()[0], probe.getpeername()[0]
