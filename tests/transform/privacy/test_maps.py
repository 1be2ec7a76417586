"""A map is never lost, never applied to another table, and its aliases are no ruler."""

import json
import random
import uuid

import pytest

from ghostgpu.transform.privacy.aliases import Survey
from support.builders import DEMO, H100, ROOT, failure, fault, node, run, saved
from support.scenario import pod

GOLDEN = ROOT / "tests" / "golden"


def aliases_of(items, folder):
    run("snapshot", "--from", saved(folder, items), "--workloads", "--redact", "--map=map")
    return {
        real: alias for alias, real in json.loads((folder / "map").read_text())["value"].items()
    }


def test_random_values_say_nothing_of_the_others(tmp_path):
    generator = random.Random(0)
    uids = [str(uuid.UUID(int=generator.getrandbits(128))) for _ in range(200)]

    def aliases(*teams):
        pods = [pod(uid, labels={"controller-uid": uid}) for uid in uids]
        pods += [pod(team, labels={"acme.io/team": team}) for team in teams]
        found = aliases_of([node(), *pods], tmp_path)
        return [found[team] for team in teams]

    assert aliases("1st", "audio", "face") == aliases("bio", "cv", "zoo")


@pytest.mark.parametrize("seed", range(20))
def test_values_keep_their_order_within_each_key(seed):
    generator, survey = random.Random(seed), Survey(is_redacted=False)
    keys = {key: sorted(generator.sample("abcdefghij", 4)) for key in "wxyz"}
    for key, values in keys.items():
        for value in values:
            survey("value", value, (True, key))
    aliases = survey.frozen()
    for values in keys.values():
        named = [aliases("value", value) for value in values]
        assert named == sorted(set(named))


def test_redacting_again_keeps_the_real_names_of_the_map(tmp_path):
    run("redact", saved(tmp_path, [node("acme-1")]), "-o", "case.zip", "--map=names")
    first = json.loads((tmp_path / "names").read_text())
    run("redact", "case.zip", "-o", "again.zip", "--map=names")
    assert json.loads((tmp_path / "names").read_text()) == first
    work = saved(tmp_path, [pod("new")], "work")
    run("redact", "case.zip", "-f", work, "-o", "more.zip", "--map=names")
    assert run("translate", "--map=names", input="node-0001 pod-0001").stdout == "acme-1 acme-new"

    run("redact", DEMO, "-o", "other.zip")
    before = (tmp_path / "names").read_text()
    assert "map of another file" in failure("redact", "other.zip", "-o", "x", "--map=names")
    assert ((tmp_path / "names").read_text(), (tmp_path / "x").exists()) == (before, False)


@pytest.mark.parametrize("format", ["table", "json"])
def test_translate_notices_the_table_of_another_file(format, tmp_path):
    old = saved(tmp_path, [node("acme-b"), node("acme-c")], "old")
    cordoned = [node("acme-b"), node("acme-c", H100 | {"acme.io/a": "acme"}, unschedulable=True)]
    run("redact", old, "-o", "x", "--map=names")

    def difference(items):
        return run(
            "diff", old, saved(tmp_path, items), "--by-node", f"--format={format}", code=1
        ).stdout

    grown = difference([node("acme-a"), *cordoned])
    assert "the names would be wrong" in failure("translate", "--map=names", input=grown)
    same_nodes = difference([node("acme-b"), node("acme-c", unschedulable=True)])
    assert "acme-c" in run("translate", "--map=names", input=same_nodes).stdout


@pytest.mark.parametrize("command", [["inspect"], ["inspect", "--format=markdown"], ["fit"]])
def test_a_report_names_the_table_of_its_file_unless_it_is_private(command, tmp_path):
    def take(name, uid):
        host = node(name, unschedulable=True)
        host["metadata"]["uid"] = uid
        run("snapshot", "--from", saved(tmp_path, [host, pod("a")]), "--workloads", "-o", name)
        run("redact", name, "-o", f"{name}.zip", f"--map={name}.json")

    take("acme-1", "1")
    take("acme-2", "2")
    tag = json.loads((tmp_path / "acme-1.json").read_text())["table"]["tag"]
    for file in ("acme-1", "acme-1.zip"):
        report = run(*command, file).stdout
        assert tag in report
        assert "acme-1" in run("translate", "--map=acme-1.json", input=report).stdout
        assert tag in failure("translate", "--map=acme-2.json", input=report)
    assert "table-" not in run(*command, "acme-1", "--private").stdout


def test_the_files_and_the_map_of_the_first_release_give_the_same_answers():
    def answers(file):
        report = run("fit", GOLDEN / file, "--format=json").stdout
        said = run("translate", "--map", GOLDEN / "v1-raw-case.map.json", input=report)
        return json.loads(said.stdout)["pods"], said.stderr

    released = json.loads((GOLDEN / "v1-raw-case.fit.json").read_text())["pods"]
    for each in released:
        # That release took a card's model for a label that could be changed.
        each["nearest"] = [miss for miss in each["nearest"] if "gpu.product" not in str(miss)]
    assert answers("v1-case.zip") == (released, "")
    # Label values are numbered afresh from a raw file, so that map may not be used for them.
    pods, said = answers("v1-raw-case.parquet")
    assert "[map-older]" in said
    for each in (*pods, *released):
        each["nearest"] = [miss["nodes"] for miss in each["nearest"]]
    assert pods == released


@pytest.mark.parametrize("name", ["v1-queues.zip", "v1-queues.parquet"])
def test_a_released_case_with_queues_opens_whole_and_its_map_serves(name):
    said = run("why", GOLDEN / name, "--format=json")
    assert "field-dropped" not in said.stderr
    translated = run("translate", "--map", GOLDEN / "v1-queues.map.json", input=said.stdout)
    dumped = run("why", ROOT / "tests/stuck/real-kueue/dump.json", "--private", "--format=json")
    found, expected = (json.loads(each.stdout)["stuck"] for each in (translated, dumped))
    assert len(found) > 10

    def gist(entry):
        return entry["name"], [(each["code"], each["objects"]) for each in entry["causes"]]

    assert dict(map(gist, found)) == dict(map(gist, expected))


def test_no_sequence_of_commands_loses_a_map(tmp_path):
    first, second = (saved(tmp_path, [node(f"acme-{name}")], name) for name in "ab")
    commands = [
        ["redact", first, "-o", "a.zip", "--map=names.json"],
        ["redact", second, "-o", "b.zip", "--map=names.json"],
        ["snapshot", "--from", DEMO, "--redact", "--map=names.json"],
        ["redact", first, "--review", "--keep=*", "--map=names.json"],
        ["redact", "a.zip", "-o", "c.zip", "--map=names.json"],
        ["snapshot", "--from", first, "-o", "names.json"],
        ["redact", second, "-o", "names.json"],
    ]
    written = set()
    for command in [*commands, *random.Random(0).choices(commands, k=10)]:
        run(*command, code=None)
        kept = {str(json.loads(each.read_text())["node"]) for each in tmp_path.glob("names*")}
        assert kept >= written, command
        written = kept
    assert len(written) == 3
    assert {each.stat().st_mode & 0o077 for each in tmp_path.glob("names*")} == {0}


def test_translate_puts_no_shell_syntax_into_a_command():
    run("redact", fault("commands/translate-unquoted.json"), "--workloads", "-o", "c", "--map=m")
    said = run("translate", "--map=m", input=run("why", "c").stdout)
    commands = [line for line in said.stdout.splitlines() if "kubectl " in line]
    assert commands and ";" not in str(commands)
    assert (";" in said.stdout, "[name-unsafe]" in said.stderr) == (True, True)
