import pytest
from kit import PATIENCE, need, python, running

PROGRAM = """
    import numpy as np
    import sennit

    with sennit.join() as group:
        group.allreduce(np.ones(3))
        if group.rank == 2:
            raise KeyError("the real cause")
        group.allreduce(np.ones(3))
"""


@pytest.mark.parametrize("attempt", range(3))
def test_the_launcher_names_the_rank_that_raised(attempt):
    need("sennit")
    with running(["sennit", "run", "-n", "4", *python(PROGRAM)]) as process:
        _, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 1
    assert "KeyError: 'the real cause'" in err
    assert [line for line in err.splitlines() if line.startswith("sennit run:")] == [
        "sennit run: rank 2 on localhost exited with status 1"
    ]
