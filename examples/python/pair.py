"""Two nodes in one process exchange a tagged message, and then one on a stream."""

import asyncio

import numpy as np

import sennit


async def main() -> None:
    async with sennit.Node("127.0.0.1:0") as server, sennit.Node() as client:
        peer = await client.dial(server.address)

        await peer.send(7, np.arange(5))
        array = np.empty(5, dtype=int)
        await server.recv(7, array)
        print("received", array)

        listener = server.listen_streams("notes")
        async with await peer.open_stream("notes") as stream:
            await stream.write(b"greeting", b"hello")
        async for name, text in await listener.accept():
            print(f"read {str(name, 'utf-8')}: {str(text, 'utf-8')}")


asyncio.run(main())
