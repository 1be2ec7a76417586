"""Definitions of custom kinds, and the webhooks that a queueing program serves."""

from functools import partial
from http import HTTPStatus
from typing import Any, NamedTuple

import yaml

from ghostgpu.replay.installing.parts import definitions_beside
from ghostgpu.replay.plane import ControlPlane
from ghostgpu.snapshot.dumps.yaml_stream import Loader
from ghostgpu.snapshot.model.groups import QueueingProgram
from ghostgpu.snapshot.model.registry import Kind

_DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_ADMISSION = "/apis/admissionregistration.k8s.io/v1"


def define(plane: ControlPlane, *kinds: Kind, has_status: bool = True, **more: Any) -> None:
    """Those that are not served yet. They take any fields, so a program needs no files."""

    def is_served(kind: Kind) -> bool:
        return plane.send("GET", f"{kind.path()}?limit=1").status == HTTPStatus.OK

    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    missing = [kind for kind in kinds if not is_served(kind)]
    for kind in missing:
        version = {"name": kind.versions[0], "served": True, "storage": True}
        version |= {"schema": {"openAPIV3Schema": schema}}
        spec = {
            "group": kind.group,
            "names": {"kind": kind.name, "plural": kind.plural},
            "scope": "Namespaced" if kind.is_namespaced else "Cluster",
            "versions": [version | ({"subresources": {"status": {}}} if has_status else {})],
        }
        body = {"metadata": {"name": f"{kind.plural}.{kind.group}"}, "spec": spec | more}
        plane.call("POST", _DEFINITIONS, body)
    plane.wait_for(lambda: all(map(is_served, missing)), "kube-apiserver", "did not serve a kind")


def define_own(plane: ControlPlane, program: QueueingProgram, **conversions: object) -> None:
    """Those that `setup` keeps beside it, with their defaults, checks and older versions.

    `conversions` are by a kind's plural.
    """
    folder, names = definitions_beside(plane.programs.paths[program.binary], program.name), []
    for path in sorted(folder.glob("*.yaml")):
        definition = yaml.load(path.read_bytes(), Loader)
        definition["spec"]["conversion"] = conversions.get(definition["spec"]["names"]["plural"])
        names.append(plane.call("POST", _DEFINITIONS, definition)["metadata"]["name"])

    def is_established(name: str) -> bool:
        conditions = plane.call("GET", f"{_DEFINITIONS}/{name}")["status"].get("conditions") or ()
        return any((each["type"], each["status"]) == ("Established", "True") for each in conditions)

    for name in names:
        plane.wait_for(partial(is_established, name), "kube-apiserver", "did not serve a kind")


class Webhook(NamedTuple):
    """`verb` is mutate or validate, and `server` is its `clientConfig`."""

    verb: str
    kind: Kind
    server: dict[str, Any]

    def entry(self) -> dict[str, Any]:
        rule = {
            "apiGroups": [self.kind.group],
            "apiVersions": self.kind.versions[:1],
            "resources": [self.kind.plural],
            "operations": ["CREATE"] if self.verb == "mutate" else ["CREATE", "UPDATE"],
        }
        return {
            "name": f"{self.kind.plural}.ghostgpu.dev",
            "clientConfig": self.server,
            "rules": [rule],
            "sideEffects": "NoneOnDryRun",
            "admissionReviewVersions": ["v1"],
        }


def add_webhooks(plane: ControlPlane, name: str, hooks: list[Webhook]) -> None:
    for verb, stem in (("mutate", "mutating"), ("validate", "validating")):
        entries = [each.entry() for each in hooks if each.verb == verb]
        body = {"metadata": {"name": name}, "webhooks": entries}
        plane.call("POST", f"{_ADMISSION}/{stem}webhookconfigurations", body)
