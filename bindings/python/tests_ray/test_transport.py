import contextlib
import os
import signal
import threading

import cluster
import pytest
import ray
import torch
from cluster import PATIENCE, Async, get, hold, id_of, on, on_all, spawn

import sennit
from sennit.ray import _exchange, create_group, destroy_group, get_group


def samples():
    base = torch.arange(24.0).reshape(2, 3, 4)
    types = torch.bool, torch.int8, torch.int64, torch.float16, torch.bfloat16, torch.float8_e5m2, torch.complex64
    return {str(dtype): base.to(dtype) for dtype in types} | {
        "large": torch.arange(1 << 21),
        "scalar": torch.tensor(2.5),
        "empty": torch.empty(0, 3),
        "permuted": base.clone().permute(2, 0, 1),
        "column": base.clone()[:1, 1, 2],
        "expanded": torch.ones(1).expand(5),
        "conjugate": (base * 1j).conj(),
        "negative": (base * 1j).conj().imag,
        "grad": base.clone().requires_grad_(),
    }


def describe(tensors):
    return {
        name: (t.dtype, t.shape, t.detach().to(torch.complex128).resolve_conj().numpy().tobytes())
        for name, t in tensors.items()
    }


@pytest.mark.parametrize("receiver", [0, 1, 2], ids=["itself", "near", "far"])
def test_tensors_of_every_kind_arrive(team, receiver):
    assert on(team[receiver], lambda got: describe(got) == describe(samples()), hold(team[0], samples))


def test_only_the_tensors_of_a_result_go_through_sennit(team):
    ref = hold(team[0], lambda: ["text", {"weights": torch.ones(1 << 20)}])
    assert on(team[1], lambda got: (got[0], got[1]["weights"].sum().item()), ref) == ("text", 1 << 20)
    assert ray.experimental.get_object_locations([ref])[ref]["object_size"] < 10_000
    assert on(team[1], str, hold(team[0], lambda: "no tensors")) == "no tensors"


def test_each_receiver_gets_its_own_copy(team):
    ref = hold(team[0], torch.zeros, 1 << 18)
    assert [on(actor, lambda got: got.add_(1).max().item(), ref) for actor in team[1:] * 2] == [1] * 4


def test_transfers_cross_each_other_and_the_users_messages(team):
    on_all(team, lambda: [get_group().send(to, tag, b"mine") for to in range(3) for tag in range(3)])
    refs = [hold(team[i % 3], torch.full, (50_000,), i) for i in range(30)]
    got = [team[(i + step) % 3].run.remote(lambda t: set(t.tolist()), refs[i]) for i in range(30) for step in (1, 2)]
    assert get(got) == [{i} for i in range(30) for _ in (1, 2)]
    sizes = on_all(team, lambda: {get_group().recv(r, t, bytearray(9)).size for r in range(3) for t in range(3)})
    assert sizes == [{4}] * 3


def test_put_and_get_while_the_holders_task_waits(team):
    def lend(other):
        ref = ray.put(torch.arange(5), _tensor_transport="sennit")
        return on(other, lambda refs: ray.get(refs[0]).tolist(), [ref])

    assert on(team[0], lend, team[2]) == [0, 1, 2, 3, 4]


def test_an_async_actor_holds_and_fetches(actors):
    create_group([actors[0], other := spawn(Async, enable_tensor_transport=True)])
    assert on(actors[0], len, hold(other, torch.ones, 1 << 18)) == 1 << 18
    assert on(other, len, hold(actors[0], torch.ones, 1 << 18)) == 1 << 18


def test_a_freed_object_is_let_go(team):
    def make():
        cluster.kept.tensor = torch.ones(1 << 18)
        return cluster.kept.tensor

    def is_offered(key):
        return key in _exchange.offers

    ref = hold(team[0], make)
    assert on(team[1], len, ref) == 1 << 18
    assert on(team[0], is_offered, key := ref.hex())
    del ref
    on(team[0], lambda: ray.experimental.wait_tensor_freed(cluster.kept.tensor, timeout=PATIENCE))
    assert not on(team[0], is_offered, key)


def test_a_transfer_in_a_group_that_has_ended_takes_another(team):
    create_group(team[:2], "other")
    ref = hold(team[0], torch.ones, 3)
    destroy_group(team, "other")
    assert on(team[1], len, ref) == 3


@pytest.mark.parametrize("receiver", [0, 2], ids=["near", "far"])
def test_a_transfer_passes_over_a_group_that_only_the_holder_has_left(team, receiver):
    create_group(team, "other")
    ref = hold(team[1], torch.ones, 1 << 18)
    on(team[1], lambda: get_group("other").leave())
    assert on(team[receiver], lambda got: got.sum().item(), ref) == 1 << 18


def test_tensors_can_be_resized_after_a_transfer(team):
    def make():
        cluster.kept.tensor = torch.ones(3)
        return cluster.kept.tensor

    assert on(team[1], lambda got: len(got.resize_(1000)), hold(team[0], make)) == 1000
    assert on(team[0], lambda: len(cluster.kept.tensor.resize_(1000))) == 1000


def test_a_revoked_group_still_carries_tensors(team):
    on(team[0], lambda: get_group().revoke())
    assert on(team[1], len, hold(team[0], torch.ones, 3)) == 3


def test_a_stranger_is_told_what_to_do(actors):
    create_group(actors[:2])
    ref = hold(actors[0], torch.ones, 3)
    advice = f"shares no Sennit group with Actor\\(Plain, {id_of(actors[0])}"
    with pytest.raises(LookupError, match=advice):
        on(actors[2], len, ref)
    with pytest.raises(LookupError, match=advice):
        get(ref)
    assert ray.get(ref, _use_object_store=True).tolist() == [1, 1, 1]
    create_group(actors[::2], "other")
    assert on(actors[2], len, ref) == 3


def test_a_tensor_on_another_device_is_refused(team):
    with pytest.raises(ValueError, match="does not support tensor transfer on device meta"):
        on(team[1], len, hold(team[0], lambda: [torch.ones(1), torch.ones(1, device="meta")]))


def test_a_tensor_that_cannot_be_sent_fails_only_its_transfer(team):
    broken = hold(team[0], lambda: torch.ones(1 << 18))
    ray.wait([broken])
    on(team[0], lambda key: _exchange.offers.update({key: lambda: [bytearray(1 << 60)]}), broken.hex())
    with pytest.raises(RuntimeError, match=f"{id_of(team[0])}.*MemoryError"):
        on(team[1], len, broken)
    assert on(team[1], len, hold(team[0], torch.ones, 3)) == 3


@contextlib.contextmanager
def continuing(actor):
    """Gives an actor's process ID, for a test to stop it."""
    pid = on(actor, os.getpid)
    try:
        yield pid
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_stopped_receiver_holds_up_no_other(team):
    def stop_whoever_asks(key, pid):
        def offer():
            os.kill(pid, signal.SIGSTOP)
            cluster.kept.asked.set()
            return buffers()

        cluster.kept.asked, buffers, _exchange.offers[key] = threading.Event(), _exchange.offers[key], offer

    ray.wait([ref := hold(team[0], torch.ones, 1 << 22)])
    with continuing(team[2]) as pid:
        on(team[0], stop_whoever_asks, ref.hex(), pid)
        slow = team[2].run.remote(len, ref)
        assert on(team[0], lambda: cluster.kept.asked.wait(PATIENCE))
        assert on(team[1], len, hold(team[0], torch.ones, 1 << 18)) == 1 << 18
    assert get(slow) == 1 << 22


def test_transfers_that_ray_gives_up_on_harm_nothing(team, monkeypatch):
    ray.wait(refs := [hold(team[0], torch.ones, 1 << 18) for _ in range(2)], num_returns=2)
    with continuing(team[0]) as pid:
        os.kill(pid, signal.SIGSTOP)
        with monkeypatch.context() as patch:
            patch.setattr("ray._private.ray_constants.RDT_FETCH_FAIL_TIMEOUT_SECONDS", 0.1)
            lengths = [team[1].run.remote(len, ref) for ref in refs]
        for length in lengths:
            with pytest.raises(TimeoutError, match=f"Ray gave up .*{id_of(team[0])}"):
                get(length)
        assert on(team[1], len, hold(team[2], torch.ones, 3)) == 3
    assert on(team[1], len, refs[0]) == 1 << 18
    destroy_group(team)


def test_a_dead_holder_is_named_and_the_receiver_lives(actors):
    holder = spawn(enable_tensor_transport=True)
    create_group([actors[1], holder], lost_after=600)
    ref = hold(holder, torch.ones, 1 << 18)
    assert on(actors[1], len, ref) == 1 << 18
    pid = on(holder, os.getpid)
    os.kill(pid, signal.SIGSTOP)
    waiting = actors[1].run.remote(len, ref)
    os.kill(pid, signal.SIGKILL)
    with pytest.raises(sennit.PeerLostError, match=f"rank 1 is Actor\\(Plain, {id_of(holder)}"):
        get(waiting)
    assert on(actors[1], lambda: get_group().rank) == 0
