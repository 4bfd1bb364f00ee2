import asyncio
import os
import secrets
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import ray
from cluster import FAR, PATIENCE, Async, get, id_of, on, on_all, run_driver, spawn

import sennit
from sennit.ray import create_group, destroy_group, get_group


def total(name="default"):
    group = get_group(name)
    group.allreduce(array := np.array([group.rank + 1]))
    return group.rank, int(array[0])


def groups_of(actors, name="default"):
    def is_member():
        try:
            return get_group(name) is not None
        except LookupError:
            return False

    return on_all(actors, is_member)


def test_ranks_follow_the_list(actors):
    create_group(reversed(actors))
    assert on_all(actors, total) == [(2, 6), (1, 6), (0, 6)]


def test_a_group_of_one(actors):
    create_group(actors[:1])
    assert on(actors[0], total) == (0, 1)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_arrays_and_tensors_go_round_both_hosts(team, library):
    def pass_on():
        module, group = __import__(library), get_group()
        data = module.arange(1 << 18, dtype=module.float32) * (group.rank == 0)
        if group.rank != 0:
            group.recv(group.rank - 1, 7, data)
        group.send((group.rank + 1) % 3, 7, data + 1)
        if group.rank == 0:
            group.recv(2, 7, data)
        return (data - module.arange(1 << 18)).min().item(), (data - module.arange(1 << 18)).max().item()

    assert on_all(team, pass_on) == [(3, 3), (1, 1), (2, 2)]


def test_an_actor_is_in_several_groups(team):
    create_group(team[:0:-1], "other")
    assert on_all(team[1:], total, "other") == [(1, 3), (0, 3)]
    destroy_group(team)
    assert groups_of(team) == [False] * 3
    assert on_all(team[1:], total, "other") == [(1, 3), (0, 3)]


def test_groups_form_at_once_in_opposite_orders(actors):
    with ThreadPoolExecutor() as pool:
        list(pool.map(create_group, [actors, actors[::-1]], ["default", "other"]))
    assert on_all(actors, lambda: (total(), total("other"))) == [((r, 6), (2 - r, 6)) for r in range(3)]


def test_a_member_forms_and_ends_its_own_group(actors):
    on(actors[1], create_group, actors)
    assert on_all(actors, total) == [(0, 6), (1, 6), (2, 6)]
    on(actors[1], destroy_group, actors)
    assert groups_of(actors) == [False] * 3


def test_a_group_grows(actors):
    def come(door, secret):
        with sennit.join(door=door, secret=secret) as group:
            group.allreduce(np.array([10]))

    create_group(actors[::2], secret=(secret := secrets.token_hex(20)))
    newcomer = actors[1].run.remote(come, on(actors[0], lambda: get_group().door), secret)
    assert on_all(actors[::2], lambda: get_group().grow(3).size) == [3, 3]
    assert on_all(actors[::2], total) == [(0, 13), (1, 13)]
    get(newcomer)
    with pytest.raises(sennit.PeerClosedError, match="rank 2"):
        on(actors[0], lambda: get_group().recv(2, 0, bytearray(1)))


def test_pytorch_is_not_needed():
    source = "import sys; sys.modules['torch'] = None; import sennit.ray; print(*sennit.ray.__all__)"
    assert "create_group" in run_driver("-c", source).stdout


def test_async_and_threaded_actors():
    pair = waiter, threaded = spawn(Async), spawn(max_concurrency=4)
    create_group(pair)

    async def receive(tag):
        await asyncio.to_thread(get_group().recv, 1, tag, got := np.zeros(100_000))
        return got.sum()

    received = [waiter.wait.remote(receive, tag) for tag in range(3)]
    assert on(waiter, lambda: get_group().rank) == 0
    get([threaded.run.remote(lambda t: get_group().send(0, t, np.full(100_000, t + 1.0)), t) for t in (2, 1, 0)])
    assert get(received) == [100_000, 200_000, 300_000]
    destroy_group(pair)
    assert groups_of(pair) == [False] * 2


def test_a_launchers_variables_are_neither_used_nor_changed():
    def variables(rank):
        given = {"RANK": rank, "WORLD_SIZE": 8, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 1, "PMI_FD": 0}
        given |= {"SENNIT_RANK": rank, "SENNIT_SIZE": 8, "SENNIT_ROOT": "127.0.0.1:1", "SENNIT_DOOR": "127.0.0.1:1"}
        given |= {"SENNIT_JOB": rank, "SENNIT_SECRET": secrets.token_hex(16), "SLURM_PROCID": rank}
        return {name: str(value) for name, value in given.items()}

    pair = [spawn(), spawn()]
    get([actor.run.remote(lambda given: os.environ.update(given), variables(5 + i)) for i, actor in enumerate(pair)])
    before = on_all(pair, lambda: dict(os.environ))
    create_group(pair)
    assert on_all(pair, total) == [(0, 3), (1, 3)]
    assert on_all(pair, lambda: dict(os.environ)) == before


def test_the_secret_is_in_no_log_or_environment(actors, logs):
    create_group(actors, secret=(secret := secrets.token_hex(20)))
    assert on_all(actors, total)[2] == (2, 6)
    assert secret not in str(on_all(actors, lambda: (dict(os.environ), repr(get_group()), get_group().door)))
    with pytest.raises(TypeError) as unserializable:
        create_group(actors, "other", secret=secret, interfaces=threading.Lock())
    assert secret not in str(unserializable.value)
    files = [path for path in logs.rglob("*") if path.is_file()]
    assert len(files) > 10 and not [path for path in files if secret.encode() in path.read_bytes()]


def test_an_empty_secret_means_the_actors_own(actors):
    with pytest.raises(OSError, match="SENNIT_SECRET"):
        create_group(actors, secret="")
    on_all(actors, lambda secret: os.environ.update(SENNIT_SECRET=secret), secrets.token_hex(20))
    try:
        create_group(actors, secret="")
    finally:
        on_all(actors, lambda: os.environ.pop("SENNIT_SECRET"))
    assert on_all(actors, total)[2] == (2, 6)


def listening():
    lines = subprocess.check_output(["ss", "-Hltnp"], text=True).splitlines()
    return {line.split()[3] for line in lines if f"pid={os.getpid()}," in line}


def test_a_group_on_one_host_listens_only_on_loopback_and_only_until_its_end(actors):
    before = on(actors[0], listening)
    create_group(actors[:2])
    assert [place.rpartition(":")[0] for place in on(actors[0], listening) - before] == ["127.0.0.1"]
    destroy_group(actors[:2])
    assert on(actors[0], listening) == before


def test_groups_leave_no_threads_or_descriptors(actors):
    def usage():
        for thread in threading.enumerate():
            if thread.name == "sennit-exchange":
                thread.join(PATIENCE / 2)
                assert not thread.is_alive()
        return len(os.listdir("/proc/self/fd"))

    counts = []
    for _ in range(10):
        create_group(actors)
        on_all(actors, total)
        destroy_group(actors)
        counts.append(sum(on_all(actors, usage)))
    assert counts[-1] - counts[0] < 9, counts  # Ray opens a few of its own


def test_chosen_ports(actors):
    with socket.create_server(("", 7000)), pytest.raises(OSError, match="no port is free"):
        create_group(actors, port=7000, timeout=3)
    create_group(actors, port=7001, ports="7100-7109")
    assert any(place.rpartition(":")[2].startswith("710") for place in on(actors[2], listening))
    assert on_all(actors, total)[2] == (2, 6)


def test_a_group_that_its_members_leave_is_forgotten(team):
    def use():
        with get_group() as group:
            group.barrier()

    on_all(team, use)
    assert groups_of(team) == [False] * 3
    create_group(team)
    assert on_all(team, total)[2] == (2, 6)


def test_a_name_is_taken_until_its_group_ends(team):
    with pytest.raises(ValueError, match=f"{id_of(team[2])}.*already"):
        create_group(team[2:])
    assert on_all(team, total)[2] == (2, 6)


def test_destroying_tells_of_a_disagreement(team):
    on_all(team[:2], lambda: get_group().broadcast(np.zeros(1), root=get_group().rank))
    with pytest.raises(sennit.MismatchError, match="leaving the group 'default' failed"):
        destroy_group(team)


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"name": 3}, TypeError, "name must be a str"),
        ({"timeout": 0}, ValueError, "timeout is 0"),
        ({"timeout": float("nan")}, ValueError, "timeout is nan"),
        ({"port": 70000}, ValueError, "port is 70000"),
        ({"rank": 1}, TypeError, "no setting 'rank'"),
        ({"lost_after": "soon"}, TypeError, "lost_after"),
        ({"transports": "pigeon"}, ValueError, "pigeon"),
        ({"secret": "password"}, ValueError, "too easy to guess"),
    ],
)
def test_bad_options(actors, options, error, text):
    with pytest.raises(error, match=text):
        create_group(actors, **options)
    assert groups_of(actors) == [False] * 3


@pytest.mark.parametrize("call", [create_group, destroy_group, sennit.ray.Communicator])
def test_bad_actors(actors, call):
    with pytest.raises(ValueError, match="empty"):
        call([])
    with pytest.raises(TypeError, match="not one ActorHandle"):
        call(actors[0])
    with pytest.raises(TypeError, match=r"actors\[1\] .* ObjectRef"):
        call([actors[0], ray.put(1)])
    with pytest.raises(ValueError, match=r"actors\[0\] and actors\[3\]"):
        call([*actors, actors[0]])


def test_asking_for_a_group_that_is_not_there(actors):
    with pytest.raises(LookupError, match="no actor"):
        get_group()
    with pytest.raises(LookupError, match=f"{FAR}, is in no group 'default': call create_group"):
        on(actors[2], get_group)
    create_group(actors, "other")
    with pytest.raises(LookupError, match="it is in 'other'"):
        on(actors[2], get_group)
    with pytest.raises(TypeError, match="cannot leave its actor"):
        on(actors[2], get_group, "other")
