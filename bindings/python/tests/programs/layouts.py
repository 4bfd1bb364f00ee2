"""Two ranks whose arrays differ in layout, in every call."""

import itertools

import numpy as np
from arrays import layouts

import sennit

same = np.testing.assert_array_equal
both = np.arange(48.0).reshape(2, 2, 3, 4) ** 2
joined = both.reshape(4, 3, 4)
KINDS = len(layouts(joined))

with sennit.join(listen="127.0.0.1:0") as group:
    rank = group.rank
    for kinds in itertools.product(range(KINDS), repeat=2):

        def given(values, kind=kinds[rank]):
            return layouts(values)[kind]

        def empty(like, kind=kinds[1 - rank]):
            return layouts(np.zeros_like(like))[kind]

        mine = both[rank]
        group.send(1 - rank, 0, given(mine))
        group.recv(1 - rank, 0, got := empty(mine))
        same(got, both[1 - rank])
        group.broadcast(got := given(mine), root=1)
        same(got, both[1])
        group.allreduce(got := given(mine))
        same(got, both.sum(0))
        group.reduce(got := given(mine), root=1)
        same(got, both.sum(0) if rank else mine)
        group.scan(got := given(mine))
        same(got, both.cumsum(0)[rank])
        group.gather(given(mine), got := empty(joined))
        same(got, 0 * joined if rank else joined)
        group.scatter(given(joined), got := empty(mine))
        same(got, mine)
        group.allgather(given(mine), got := empty(joined))
        same(got, joined)
        group.alltoall(given(mine), got := empty(mine))
        same(got, both[:, rank])
        group.reduce_scatter(given(mine), got := empty(mine[:1]))
        same(got[0], both.sum(0)[rank])
    group.allgather(np.broadcast_to(rank + 1.0, (3, 2)), got := np.zeros((6, 2), order="F"))
    same(got, [[1, 1]] * 3 + [[2, 2]] * 3)
    print("done")
