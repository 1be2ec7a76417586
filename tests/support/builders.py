"""Small clusters, and ways to run the product on them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml
from click.testing import CliRunner

from ghostgpu.cli import main

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
DEMO = EXAMPLES / "demo.json"
CASES = sorted(path.parent.name for path in (ROOT / "tests" / "cases").glob("*/input.json"))
PRIVATE = re.compile(r"acme|deadbeef|10\.77\.|ZGVhZGJl|RlYWRiZW|kZWFkYmVl", re.IGNORECASE)
GHOSTGPU = [sys.executable, "-m", "ghostgpu.cli"]
H100 = {
    "nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3",
    "nvidia.com/gpu.count": "8",
    "nvidia.com/gpu.memory": "81559",
    "nvidia.com/gpu.compute.major": "9",
    "nvidia.com/gpu.compute.minor": "0",
}


def case_path(name):
    return ROOT / "tests" / "cases" / name / "input.json"


def fault(name):
    return ROOT / "tests" / "faults" / name


def case(name, copy=None):
    """A case's objects. Each `copy` gets its own node names and UUIDs."""
    text = case_path(name).read_text()
    if copy is not None:
        text = text.replace(".acme.internal", f".c{copy}.acme.internal")
        text = re.sub(r"(acme-gpu-\d+)(?![\d.])", rf"\1.c{copy}.acme", text)
        text = re.sub(r"deadbeef-\w{2}(\w{2})", rf"deadbeef-{copy:02x}\1", text)
    return json.loads(text)["items"]


def all_cases():
    return [item for index, name in enumerate(CASES) for item in case(name, index)]


def expectation(name):
    return json.loads(case_path(name).with_name("expect.json").read_text())


def node(name="n1", labels=H100, resources=None, *, allocatable=None, annotations=None, **spec):
    resources = {"nvidia.com/gpu": "8"} if resources is None else resources
    capacity = {"cpu": "64", "memory": "512Gi", "pods": "110"} | resources
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {"kubernetes.io/hostname": name} | labels,
            "annotations": annotations or {},
        },
        "spec": spec,
        "status": {
            "capacity": capacity,
            "allocatable": capacity | (allocatable or {}),
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def device(name, **attributes):
    kinds = {str: "string", int: "int", bool: "bool"}
    typed = {key: {kinds[type(value)]: value} for key, value in attributes.items()}
    return {"name": name, "attributes": typed}


def gpus(count, prefix="a"):
    uuids = [f"GPU-deadbeef-0000-0000-0000-{prefix:0>8}{index:04}" for index in range(count)]
    return [device(f"gpu-{i}", type="gpu", uuid=uuid) for i, uuid in enumerate(uuids)]


def resource_slice(node_name, devices, driver="gpu.nvidia.com", *, name=None, pool=None, **spec):
    reference = {"name": node_name, "generation": 1, "resourceSliceCount": 1} | (pool or {})
    where = {"nodeName": node_name} if node_name else {}
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "ResourceSlice",
        "metadata": {"name": name or f"{reference['name']}-{driver}"},
        "spec": {"driver": driver, "pool": reference, "devices": devices, **where, **spec},
    }


def device_class(name, expression, **spec):
    return {
        "apiVersion": "resource.k8s.io/v1",
        "kind": "DeviceClass",
        "metadata": {"name": name},
        "spec": {"selectors": [{"cel": {"expression": expression}}], **spec},
    }


def dump(items):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


def run(*arguments, input=None, code=0, env=None):
    """In this process. A list as `input` is a dump on standard input."""
    text = dump(input) if isinstance(input, list) else input
    result = CliRunner().invoke(
        main, list(map(str, arguments)), input=text, env=env, catch_exceptions=False
    )
    assert code in (None, result.exit_code), result.output
    # Leak tests search `output`, and click leaves out of it what is written in some ways.
    assert len(result.output_bytes) == len(result.stdout_bytes) + len(result.stderr_bytes)
    return result


def failure(*arguments, code=1, **settings):
    result = run(*arguments, code=code, **settings)
    assert result.stdout == ""
    assert len(re.findall("^Error: ", result.stderr, re.MULTILINE)) == 1
    return result.stderr


def process(*arguments, env=None, **settings):
    command = [*GHOSTGPU, *map(str, arguments)]
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | settings
    return subprocess.run(command, text=True, env=os.environ | (env or {}), check=False, **settings)


def documents(text, kind=None):
    loaded = yaml.load_all(text, yaml.CSafeLoader)
    return [each for each in loaded if kind in (None, each["kind"])]


def rendered(items, *flags, kind=None):
    return documents(run("render", "-", *flags, input=items).stdout, kind)


def inspected(items, *flags):
    return json.loads(run("inspect", "-", "--format=json", *flags, input=items).stdout)


def only_pool(items, *flags):
    report = inspected(items, *flags)
    [pool] = report["pools"]
    return pool, {finding["code"] for finding in report["findings"]}


def saved(folder, items, name="dump.json"):
    (folder / name).write_text(dump(items))
    return folder / name


def synthesised(folder, *pools):
    run("synth", "-", "-o", folder / "synth.parquet", input=json.dumps({"pools": pools}))
    return (folder / "synth.parquet").read_bytes()
