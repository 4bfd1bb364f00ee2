import contextlib
import os
import signal

import numpy as np
import psutil
import pytest
import ray
import torch
from cluster import FAR, NEAR, PATIENCE, Async, get, hold, id_of, on, on_all, run_driver, spawn
from test_groups import groups_of, total

import sennit
from sennit.ray import create_group, destroy_group, get_group

LOST_AFTER = 600  # far beyond any wait here, so only evidence of an exit ends one


def wait_for_exit(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        psutil.Process(pid).wait(PATIENCE)


@pytest.mark.parametrize("host", [NEAR, FAR])
def test_a_killed_actor_is_named_and_the_rest_shrink(actors, host):
    members = [actors[0], victim := spawn(host=host, name=f"victim at {host}"), actors[2]]
    create_group(members, lost_after=LOST_AFTER)
    on_all(members, total)
    receive = actors[0].run.remote(lambda: get_group().start_recv(1, 0, bytearray(1)).wait())
    ray.kill(victim)
    named = rf"rank 1 is Actor\(Plain, {id_of(victim)}\) named 'victim at {host}', pid \d+ on {host}"
    with pytest.raises(sennit.PeerLostError, match=named) as caught:
        get(receive)
    assert caught.value.cause.rank == 1
    for ref in [actor.run.remote(total) for actor in members[::2]]:  # only now, or they could revoke the receive
        with pytest.raises(sennit.RevokedError, match=named):
            get(ref)
    assert on_all(members[::2], lambda: get_group().shrink().world_ranks) == [(0, 2)] * 2
    assert on_all(members[::2], total) == [(0, 3), (1, 3)]
    assert on(actors[0], len, hold(actors[2], torch.ones, 3)) == 3
    destroy_group(members)


def test_a_split_group_names_actors_by_its_own_ranks(team):
    def split():
        group = get_group().split(0, -get_group().rank)
        if group.rank == 0:
            return group.leave()
        with pytest.raises(sennit.PeerClosedError) as caught:
            group.recv(0, 0, bytearray(1))
        return str(caught.value)

    assert f"rank 0 is Actor(Plain, {id_of(team[2])})" in on_all(team, split)[0]


def test_a_restarted_actor_is_named_and_joins_anew(actors):
    members = [phoenix := spawn(max_restarts=1, max_task_retries=-1, enable_tensor_transport=True), actors[0]]
    create_group(members, lost_after=LOST_AFTER)
    create_group(members, "other", lost_after=LOST_AFTER)
    os.kill(pid := on(phoenix, os.getpid), signal.SIGKILL)
    with pytest.raises(sennit.RevokedError, match=rf"{id_of(phoenix)}\), pid {pid} "):
        on(actors[0], total)
    with pytest.raises(sennit.AloneError, match=rf"{id_of(phoenix)}\), pid {pid} "):
        on(actors[0], lambda: get_group("other").recv(sennit.ANY_SOURCE, 0, bytearray(1)))
    with pytest.raises(LookupError, match="again after an actor has restarted"):
        on(phoenix, total)
    destroy_group(members)
    create_group(members)
    assert on_all(members, total) == [(0, 3), (1, 3)]
    assert on(actors[0], len, hold(phoenix, torch.ones, 3)) == 3


def die_in_join():
    sennit.join = lambda **_: os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("when", ["before", "during"])
def test_an_actor_that_dies_ends_the_forming(actors, when):
    victim = spawn()
    on(victim, die_in_join)
    if when == "before":
        os.kill(pid := on(victim, os.getpid), signal.SIGKILL)
        wait_for_exit(pid)
    with pytest.raises(sennit.PeerLostError, match=rf"rank 1, Actor\(Plain, {id_of(victim)}\), has died") as caught:
        create_group([actors[0], victim], timeout=LOST_AFTER)
    assert caught.value.rank == 1
    create_group(actors)
    assert on_all(actors, total)[0] == (0, 6)


def test_an_actor_that_never_starts_is_named(actors):
    homeless = spawn(host="nowhere")
    with pytest.raises(TimeoutError, match=rf"no answer from rank 3, Actor\(Plain, {id_of(homeless)}\)$"):
        create_group([*actors, homeless], timeout=0.5)
    ray.kill(homeless)
    assert groups_of(actors) == [False] * 3


@pytest.mark.parametrize("host", [NEAR, FAR])
@pytest.mark.parametrize("way", ["exit_actor", "dropped", "killed"])
def test_what_an_actor_sent_before_its_end_arrives(actors, host, way):
    def send():
        for i in range(100):
            get_group().send(0, 0, np.full(100, i))
        if way == "exit_actor":
            ray.actor.exit_actor()

    def receive():
        group, got = get_group(), np.zeros((100, 100), int)
        for row in got:
            group.recv(1, 0, row)
        with pytest.raises(sennit.Error) as caught:
            group.recv(1, 0, got)
        return got.tolist(), type(caught.value)

    sender = spawn(host=host)
    create_group([actors[0], sender], lost_after=LOST_AFTER)
    pid = on(sender, os.getpid)
    ray.wait([sender.run.remote(send)])
    if way == "killed":
        ray.kill(sender)
    elif way == "dropped":
        del sender
    wait_for_exit(pid)
    ending = sennit.PeerLostError if way == "killed" else sennit.PeerClosedError
    assert on(actors[0], receive) == ([[i] * 100 for i in range(100)], ending)


@pytest.mark.parametrize("options", [{}, {"kind": Async}, {"max_concurrency": 2}], ids=["plain", "async", "threaded"])
def test_an_exit_finishes_a_send_that_has_only_started(actors, options):
    def send():
        get_group().barrier()
        get_group().start_send(0, 0, np.ones(1 << 22))
        ray.actor.exit_actor()

    def receive():
        get_group().barrier()
        get_group().recv(1, 0, got := np.zeros(1 << 22))
        return got.sum()

    sender = spawn(host=FAR, **options)
    create_group([actors[0], sender])
    sender.run.remote(send)
    assert on(actors[0], receive) == 1 << 22


def test_a_driver_that_just_ends_prints_nothing(logs):
    source = """if True:
        import os, ray
        from cluster import *
        from test_groups import create_group, total
        ray.init(logging_level="error")
        actors = [spawn(), spawn(Async), spawn(host=FAR, max_concurrency=2)]
        create_group(actors)
        on_all(actors, total)
        print(*on_all(actors, os.getpid))
        """
    done = run_driver("-c", source)
    assert done.stderr == ""
    for pid in map(int, done.stdout.split()):
        wait_for_exit(pid)
        out, err = (path.read_text().splitlines() for path in logs.glob(f"worker-*-{pid}.[oe]*"))
        assert [line for line in out + err if not line.startswith(":")] == []  # Ray marks a log with such lines
