import re

from cluster import ROOT, run_driver


def test_the_guides_samples_print_what_they_say():
    samples = re.findall(r"^```python\n(.*?)^```", (ROOT / "docs/guides/ray.md").read_text(), re.MULTILINE | re.DOTALL)
    promised = [re.search(r"^print\(.*  # (.*)", sample, re.MULTILINE)[1] for sample in samples]
    assert promised and run_driver("-c", "\n".join(samples)).stdout.splitlines() == promised


def test_the_example():
    assert run_driver(ROOT / "examples/python/ray_actors.py").stdout == "y = 3.000 x + 2.000\n" * 2
