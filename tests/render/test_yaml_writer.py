"""What is written reads back the same, in kubectl as in PyYAML."""

import json
import random

import yaml

from ghostgpu.render.yaml_writer import YamlWriter

TRAPS = [
    *[
        "y",
        "N",
        "yes",
        "On",
        "OFF",
        "null",
        "~",
        "",
        "true",
        "08",
        "0o17",
        "0x1F",
        "1e3",
        "12e45",
        "1_000",
    ],
    *[
        "1:30",
        ".5",
        ".inf",
        ".NaN",
        "2026-01-01",
        "-",
        "- a",
        "a: b",
        "a #b",
        "<<",
        "=",
        "*a",
        "&a",
        "!a",
    ],
    *[
        "a\n",
        "a\n\nb\n",
        " a\nb\n",
        "a \nb\n",
        "#\n---\n",
        "\t",
        "\x00\x1b\x7f\x85",
        "\u2028\ufeff",
        "😀",
    ],
]
PIECES = "abeyn018.-_:/ #'\"\\\n{}[],%@`|>é"


def text(generator):
    if generator.random() < 0.4:
        return generator.choice(TRAPS)
    return "".join(generator.choices(PIECES, k=generator.randrange(6)))


def value(generator, depth=0):
    kind = generator.randrange(7 if depth < 4 else 4)
    if kind < 3:
        return text(generator)
    if kind == 3:
        return generator.choice([0, 1, -7, True, False, 0.5, None])
    size = generator.randrange(4)
    if kind == 4:
        return [value(generator, depth + 1) for _ in range(size)]
    return {text(generator): value(generator, depth + 1) for _ in range(size)}


def samples():
    generator = random.Random(0)
    return [{trap: trap for trap in TRAPS}, *(value(generator) for _ in range(1500))]


def test_pyyaml_reads_back_what_was_written():
    writer = YamlWriter()
    for sample in samples():
        assert json.dumps(yaml.load(writer.write(sample), yaml.CSafeLoader)) == json.dumps(sample)


def test_kubectl_reads_back_what_was_written(bare):
    document = {"apiVersion": "a.test/v1", "kind": "A", "metadata": {"name": "a"}, "x": samples()}
    convert = ["annotate", "--local", "-f", "-", "-o", "json", "a=b"]
    parsed = json.loads(bare.kubectl(*convert, input=YamlWriter().write(document)))
    assert parsed["x"] == document["x"]
