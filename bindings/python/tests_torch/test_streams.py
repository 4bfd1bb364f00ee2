"""An operation on CUDA tensors comes after the work that was on the caller's stream, and after no other."""

import pytest
import torch
import torch.distributed as dist
from ranks import SIZE, on_ranks

pytestmark = pytest.mark.parametrize("device", ["cuda"], indirect=True)

LENGTHS = 4, 1 << 20
CYCLES = 300_000_000  # of a kernel that outlasts any call from Python


def behind_a_kernel(device, call, step=1):
    """Gives call a tensor that a side stream has yet to fill with ones. It gives what must then be all SIZE."""
    side = torch.cuda.Stream(device)
    for length in LENGTHS * 2:  # the first use of a kernel may wait for the whole device
        x = torch.zeros(length * step, device=device)[::step]
        torch.cuda.synchronize(device)
        with torch.cuda.stream(side):
            torch.cuda._sleep(CYCLES)
            result = call(x.fill_(1))
            assert result.cpu().unique().tolist() == [SIZE]


def reduce_and_wait(x):
    dist.all_reduce(x, async_op=True).wait()
    return x


@on_ranks
def test_a_blocking_call(rank, device):
    behind_a_kernel(device, lambda x: (dist.all_reduce(x), x)[1])


@on_ranks
def test_work(rank, device):
    behind_a_kernel(device, reduce_and_wait)


@on_ranks
def test_work_that_needs_a_copy(rank, device):
    behind_a_kernel(device, reduce_and_wait, step=2)


@on_ranks
def test_a_message(rank, device):
    def call(x):
        got = torch.zeros_like(x)
        for work in dist.isend(x, (rank + 1) % SIZE), dist.irecv(got, (rank - 1) % SIZE):
            work.wait()
        return got * SIZE

    behind_a_kernel(device, call)


@on_ranks
def test_the_kernels_of_a_callback(rank, device):
    def slowly(future):
        torch.cuda._sleep(CYCLES)
        return future.value()[0].div_(2)

    behind_a_kernel(device, lambda x: dist.all_reduce(x.mul_(2), async_op=True).get_future().then(slowly).wait())


@on_ranks
def test_an_input_that_the_caller_drops(rank, device):
    def call(x):
        out = x.new_empty(SIZE, len(x))
        work = dist.all_gather_into_tensor(out.view(-1), x.clone(), async_op=True)
        torch.full_like(x, 7)  # which would take the clone's memory, if that were free
        work.wait()
        return out.sum(0)

    behind_a_kernel(device, call)


def warm(device):
    """Gives a tensor of ones, once each kernel and mapping that its reduction needs has been used."""
    x = torch.ones(LENGTHS[-1], device=device)
    torch.cuda._sleep(1)
    reduce_and_wait(x).fill_(1)
    torch.cuda.synchronize(device)
    dist.barrier()
    return x


@on_ranks
def test_a_call_does_not_wait_for_the_stream(rank, device):
    x = warm(device)
    torch.cuda._sleep(5 * CYCLES)
    work = dist.all_reduce(x, async_op=True)
    future = work.get_future()
    assert not torch.cuda.current_stream(device).query() and not work.is_completed()
    assert future.wait()[0].cpu().unique().tolist() == [SIZE]


def overtake(rank, device, stream):
    x = warm(device)
    with torch.cuda.stream(stream):
        if rank == 0:  # the others come only once this rank has queued its kernel
            work = dist.all_reduce(x, async_op=True)
            torch.cuda._sleep(20 * CYCLES)
            for other in range(1, SIZE):
                dist.send(torch.empty(1), other)
            work.wait()
            assert not stream.query()
        else:
            dist.recv(torch.empty(1), 0)
            reduce_and_wait(x)
        assert x.cpu().unique().tolist() == [SIZE]


@on_ranks
def test_later_work_on_the_default_stream_is_not_waited_for(rank, device):
    overtake(rank, device, torch.cuda.default_stream(device))


@on_ranks
def test_later_work_on_a_side_stream_is_not_waited_for(rank, device):
    overtake(rank, device, torch.cuda.Stream(device))
