"""A rank that checks a group's buffers and windows."""

import os

import numpy as np

import sennit

LARGE = 1 << 22
near = os.environ["SENNIT_TRANSPORTS"] == "shm"


def is_mapped(buffer, by):
    """Tells whether the buffer is the memory of the file with this inode."""
    address = np.frombuffer(buffer, "u1").ctypes.data
    with open("/proc/self/maps") as maps:
        inode = next(int(line.split()[4]) for line in maps if int(line.split("-")[0], 16) == address)
    return inode if by is None else inode == by


with sennit.join(listen="127.0.0.1:0") as group:
    rank, size = group.rank, group.size
    after, before = (rank + 1) % size, (rank - 1) % size

    buffer = group.alloc(LARGE)
    assert not np.frombuffer(buffer, "u1").any()
    np.frombuffer(buffer, "i8")[:] = is_mapped(buffer, None)
    if rank == 0:
        group.give(1, 1, buffer)
        assert len(buffer) == 0
        group.give(1, 1, group.alloc(0))
    elif rank == 1:
        taken, received = group.take(sennit.ANY_SOURCE, 1)
        assert received == (0, 1, LARGE) and not taken.readonly
        assert is_mapped(taken, np.frombuffer(taken, "i8")[-1]) == near
        assert group.take(0, 1)[0].nbytes == 0
    for length in 0, 5, LARGE:
        sending = group.start_send(after, 2, bytes([rank]) * length)
        assert bytes(group.take(before, 2)[0]) == bytes([before]) * length
        sending.wait()

    own = group.alloc(LARGE) if rank == 1 else None
    if own is not None:
        memoryview(own)[-1] = 7
    shared = group.broadcast_buffer(own, root=1)
    assert shared.readonly and memoryview(shared)[-1] == 7 and (shared is own) == (rank == 1)

    for memory in bytearray(16 + 8 * size + rank), group.alloc(16 + 8 * size + rank):
        with group.expose(memory, writable=True) as window:
            assert window.sizes == tuple(16 + 8 * size + each for each in range(size))
            tickets = np.array([window.add(0, 0, 1) for _ in range(100)])
            wins = np.array([int(window.compare_and_swap(1, 8, 0, -1 - rank))])
            for each in range(size):
                window.put(each, 16 + 8 * rank, np.array([rank + 1]))
                window.flush(each)
            group.allgather(tickets, everyone := np.empty(100 * size, int))
            group.allreduce(wins)
            assert sorted(everyone) == list(range(100 * size)) and wins == 1
            window.get(after, 16, got := np.empty(size, int))
            assert list(got) == list(range(1, size + 1))
        assert np.frombuffer(memory, "i8", 1)[0] == (100 * size if rank == 0 else 0)
        memory.clear() if isinstance(memory, bytearray) else memory.release()  # raises while anything holds it
    print("done")
