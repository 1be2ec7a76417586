"""Whatever is wrong inside an object, a run ends in a result or a clear error."""

import random

import pytest

from support.builders import all_cases, node, run
from support.planting import every_field

ODD = [
    *[None, True, 0, -1, 0.5, 2**63, 10**30, [], [None], {}, {"a": {}}],
    *[
        "",
        "0",
        "-1",
        "1e99",
        "9" * 18,
        "9999999",
        "NaN",
        "٣",
        "0g.0gb",
        "9c.1g.5gb",
        "99g.9999gb",
        "\0",
    ],
]
COMMANDS = [
    [
        "render",
        "-",
        "--all-nodes",
        "--scale=150%",
        "--target=kwok",
        "--target=kai",
        "--target=kueue",
    ],
    ["render", "-", "--target=operator", "--target=karpenter", "--target=stages"],
    ["inspect", "-", "--format=html"],
    ["query", "-", "select count(*) from cards"],
    ["diff", "-", "same.parquet"],
]


def places(value):
    if isinstance(value, dict | list):
        for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
            yield value, key
            yield from places(item)


@pytest.mark.parametrize("seed", range(4))
def test_odd_values_never_end_in_a_traceback(seed):
    generator = random.Random(seed)
    items = all_cases() + every_field()
    spots = [spot for item in items for spot in places(item) if spot[1] != "kind"]
    texts = [(holder, key) for holder, key in spots if isinstance(holder[key], str | int)]
    for holder, key in generator.sample(spots, 100) + generator.sample(texts, 1200):
        holder[key] = generator.choice(ODD)
    items.append(node("sound"))
    run("snapshot", "--from=-", "-o", "same.parquet", input=items)
    for command in COMMANDS:
        run(*command, *["--keep=*"] * (seed % 2), input=items)
