"""Messages, asynchronous work, subgroups and timeouts."""

import signal
import threading
import warnings
import weakref
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from ranks import SIZE, cpu_only, gloo, on_ranks, same, sample
from torch.testing._internal.two_tensor import TwoTensor

import sennit

LARGE = 300_000  # elements, so that a send waits for its receive
BRIEF = timedelta(milliseconds=100)


def neighbours(rank):
    return (rank - 1) % SIZE, (rank + 1) % SIZE


@on_ranks
def test_messages_match_by_tag_and_then_in_order(rank, device):
    left, right = neighbours(rank)
    sends = [dist.isend(sample(10 * rank + i, LARGE).to(device), right, tag=i // 4) for i in range(8)]
    got = torch.empty(LARGE, 8, device=device)
    for tag in 1, 0:
        for work in [dist.irecv(got[:, i], left, tag=tag) for i in range(4 * tag, 4 * tag + 4)]:
            work.wait()
    assert all(work.wait() for work in sends)
    same(got, torch.stack([sample(10 * left + i, LARGE) for i in range(8)], 1))


@cpu_only
@on_ranks
def test_messages_keep_their_order_whatever_their_layout(rank, device):
    left, right = neighbours(rank)
    sent, got = ([torch.full((LARGE, step), float(i))[:, 0] for i, step in enumerate((1, 2, 1, 1, 2))] for _ in "ab")
    works = [dist.isend(each, right) for each in sent] + [dist.irecv(each.fill_(-1), left) for each in got[::-1]]
    assert all(work.wait() for work in works[::-1])
    same(got[::-1], sent)


@cpu_only
@on_ranks
def test_pending_messages_take_no_thread_and_can_be_polled_or_followed(rank, device):
    (left, right), threads, got = neighbours(rank), threading.active_count(), torch.zeros(50, 1)
    works = [dist.irecv(each, left, tag=tag) for tag, each in enumerate(got)]
    assert threading.active_count() == threads
    future = works[0].get_future()
    with pytest.raises(dist.DistBackendError, match="timed out"):
        works[1].wait(BRIEF)
    assert not (future.done() or works[1].is_completed() or works[1].exception())
    dist.barrier()
    for tag in reversed(range(len(got))):
        dist.isend(torch.tensor([tag + 1.0]), right, tag=tag)
    assert future.wait()[0].item() == 1
    while not all(work.is_completed() for work in works):
        pass
    assert works[2].get_future().wait()[0].item() == 3 and works[3]._source_rank() == left
    same(got[:, 0], torch.arange(1.0, 51))


@cpu_only
@on_ranks
def test_sends_that_nobody_waits_for_let_go_of_their_tensors(rank, device):
    (left, right), group, alive = neighbours(rank), dist.new_group(), weakref.WeakSet()
    for _ in range(50):
        alive.add(x := torch.ones(2))
        dist.isend(x, right, group)
        dist.recv(torch.empty(2), left, group)
        dist.barrier(group)
    assert len(alive) < 10
    dist.destroy_process_group(group)


@cpu_only
@on_ranks
def test_an_interrupted_wait_leaves_the_operation_going(rank, device):
    (left, right), x, y = neighbours(rank), torch.zeros(1), torch.ones(1)
    works = [dist.irecv(x, left)] + ([] if rank else [dist.all_reduce(y, async_op=True)])
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    for work in works:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            work.wait()
    dist.barrier(gloo())
    dist.send(torch.ones(1), right)
    if rank:
        dist.all_reduce(y)
    assert all(work.wait() for work in works) and (x.item(), y.item()) == (1, SIZE)


@on_ranks
def test_receiving_from_any_rank(rank, device):
    x = torch.tensor([rank], device=device)
    if rank:
        dist.send(x, 0, tag=5)
    else:
        assert sorted((dist.recv(x, tag=5), x.item()) for _ in range(2)) == [(1, 1), (2, 2)]


@on_ranks
def test_a_message_of_another_length(rank, device):
    left, right = neighbours(rank)
    dist.send(torch.ones(2, device=device), right)
    with pytest.raises(dist.DistBackendError, match=r"recv failed.*8 bytes"):
        dist.recv(torch.empty(1, device=device), left)
    dist.recv(x := torch.zeros(6, device=device)[::2], left)
    assert x.tolist() == [1, 1, 0]


@on_ranks
def test_batch_isend_irecv(rank, device):
    (left, right), got = neighbours(rank), torch.empty(LARGE, device=device)
    ops = [dist.P2POp(dist.isend, sample(rank, LARGE).to(device), right), dist.P2POp(dist.irecv, got, left)]
    for work in dist.batch_isend_irecv(ops):
        work.wait()
    same(got, sample(left, LARGE))


@on_ranks
def test_work_does_not_block_and_outlives_a_wait_that_times_out(rank, device):
    x = torch.ones(3, device=device)
    if rank == 0:
        work, barrier = dist.all_reduce(x, async_op=True), dist.barrier(async_op=True)
        with pytest.raises(dist.DistBackendError, match="timed out"):
            work.wait(BRIEF)
        assert not (work.is_completed() or work.get_future().done() or barrier.is_completed())
    dist.barrier(gloo())
    if rank != 0:
        work, barrier = dist.all_reduce(x, async_op=True), dist.barrier(async_op=True)
    barrier.wait()
    assert work.get_future().wait()[0] is x and work.is_completed() and work.is_success()
    assert x.tolist() == [SIZE] * 3


@on_ranks
def test_collectives_run_in_the_order_of_their_calls(rank, device):
    x = torch.ones(LARGE, device=device)
    for _ in range(10):
        dist.all_reduce(x, async_op=True)
    dist.all_reduce(x)
    same(x, torch.full((LARGE,), float(SIZE**11)))


@on_ranks
def test_a_callback_may_wait_for_another_collective(rank, device):
    def again(future):
        return dist.all_reduce(future.value()[0].add_(1), async_op=True).get_future().wait()[0]

    future = dist.all_reduce(torch.ones(2, device=device), async_op=True).get_future().then(again)
    assert future.wait().tolist() == [SIZE * (SIZE + 1)] * 2


@on_ranks
def test_finished_work_lets_go_of_its_tensors(rank, device):
    x, freed = torch.ones(SIZE, device=device), threading.Event()
    weakref.finalize(x, freed.set)
    dist.all_reduce(x, async_op=True).get_future().wait()
    del x
    assert freed.wait(30)


@on_ranks
def test_subgroups(rank, device):
    groups = {(0, 2): dist.new_group([0, 2]), (1, 2): dist.new_group([1, 2]), (1,): dist.new_group([1])}
    own = {members: group for members, group in groups.items() if rank in members}
    works = {m: dist.all_reduce(torch.tensor([rank + 1], device=device), group=own[m], async_op=True) for m in own}
    for members, group in own.items():
        assert works[members].result()[0].item() == sum(members) + len(members)
        dist.broadcast(x := torch.tensor([rank], device=device), members[-1], group)
        assert (x.item(), dist.get_backend(group), group.name()) == (members[-1], "sennit", "sennit")
        dist.destroy_process_group(group)
        with pytest.raises(dist.DistBackendError, match="destroyed"):
            group.barrier()


@on_ranks
def test_destroying_finishes_sends_and_ends_receives(rank, device):
    group, x = dist.new_group(), sample(rank, LARGE).to(device)
    threads = set(threading.enumerate())
    unanswered = dist.irecv(torch.empty(1, device=device), group=group, tag=1)
    if rank == 0:
        dist.isend(x, 1, group)
    elif rank == 1:
        dist.recv(x, 0, group)
        same(x, sample(0, LARGE))
    dist.destroy_process_group(group)
    assert isinstance(unanswered.exception(), dist.DistBackendError) and set(threading.enumerate()) == threads


def warnings_of_destroying(group):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        dist.destroy_process_group(group)
    return [str(each.message) for each in caught]


@on_ranks
def test_destroying_warns_of_a_failed_send_unless_a_wait_has_raised_that(rank, device):
    for step in 1, 2:  # with gaps, a send goes by a lane
        for fate in "dropped", "expired", "raised", "only the first raised":
            group, x = dist.new_group(timeout=BRIEF), torch.ones(step * LARGE, device=device)[::step]
            if rank == 0:
                sends = [dist.isend(x, 1, group) for _ in range(1 + (fate == "only the first raised"))]
                while fate != "dropped" and not all(send.is_completed() for send in sends):
                    pass
                if "raised" in fate:
                    with pytest.raises(dist.DistBackendError, match="send, with a timeout of"):
                        sends[0].wait()
                del sends
                told = warnings_of_destroying(group)
                assert ["send, with a timeout of" in text for text in told] == [True] * (fate != "raised"), (fate, told)
            dist.barrier()
            if rank != 0:
                dist.destroy_process_group(group)


@on_ranks
def test_aborting_ends_the_wait_of_a_destroy(rank, device):
    group = dist.new_group(timeout=timedelta(seconds=20))
    if rank == 0:
        work = dist.all_reduce(torch.ones(1, device=device), group=group, async_op=True)
        (destroying := threading.Thread(target=dist.destroy_process_group, args=[group])).start()
        while not group.member._left:
            pass
        group.abort()
        destroying.join()
        assert isinstance(work.exception().__cause__, sennit.RevokedError), work.exception()
        group.abort()
    dist.barrier()
    if rank != 0:
        dist.destroy_process_group(group)


@on_ranks
def test_a_timeout_fails_the_group_and_no_other(rank, device):
    group, x = dist.new_group(), torch.ones(1, device=device)
    if rank == 0:
        group.set_timeout(BRIEF)
        with pytest.raises(dist.DistBackendError, match="recv, with a timeout of"):
            dist.recv(x, 1, group)
        with pytest.raises(RuntimeError, match="all_reduce, with a timeout of"):
            dist.all_reduce(x, group=group, async_op=True).get_future().wait()
    else:
        with pytest.raises(dist.DistBackendError, match="revoked"):
            dist.recv(x, 0, group)
    dist.barrier()
    dist.destroy_process_group(group)


@on_ranks
def test_a_monitored_barrier_names_who_is_missing(rank, device):
    group = dist.new_group()
    dist.monitored_barrier()
    dist.monitored_barrier(group, timedelta(seconds=60))
    dist.monitored_barrier(gloo())
    dist.barrier()
    if rank == 0:
        with pytest.raises(dist.DistBackendError, match=r"ranks \[1, 2\] did not come"):
            dist.monitored_barrier(group, BRIEF, wait_all_ranks=True)
    dist.barrier()
    dist.destroy_process_group(group)


@on_ranks
def test_ranks_that_disagree_are_told(rank, device):
    group = dist.new_group()
    with pytest.raises(dist.DistBackendError, match="called AllReduce of 2 float32"):
        dist.all_reduce(torch.ones(1 + (rank == 1), device=device), group=group)
    dist.destroy_process_group(group)
    group, x = dist.new_group(), torch.ones(SIZE, device=device)
    with pytest.raises(dist.DistBackendError, match="AllToAllV"):
        dist.all_to_all_single(x.clone(), x, [1, 1, 1] if rank else [1, 2, 0], [1, 1, 1], group)
        dist.barrier(group)  # as only rank 0 receives the wrong length
    dist.barrier()
    dist.destroy_process_group(group)


def test_a_tensor_with_no_memory_is_refused():
    freed, shrunk, wrapper = torch.ones(100), torch.ones(100), TwoTensor(torch.ones(100), torch.ones(100))
    tensors = freed, freed[50:], shrunk, wrapper, wrapper[50:]
    freed.untyped_storage().resize_(0)
    shrunk.untyped_storage().resize_(8)
    with sennit.join(listen="127.0.0.1:0") as group:
        for i in range(len(tensors)):  # to print one would crash
            with pytest.raises(TypeError, match="cannot use this"):
                group.allreduce(tensors[i])
