"""Definitions of custom kinds that take any fields, so that a program needs nothing of its own."""

from http import HTTPStatus
from typing import Any

from ghostgpu.replay.plane import ControlPlane
from ghostgpu.snapshot.model.registry import Kind


def define(plane: ControlPlane, *kinds: Kind, has_status: bool = True, **more: Any) -> None:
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
        plane.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", body)
    plane.wait_for(lambda: all(map(is_served, missing)), "kube-apiserver", "did not serve a kind")
