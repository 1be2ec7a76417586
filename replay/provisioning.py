"""Binds the claims that the scheduler has chosen a node or a volume for, as controllers would."""

from collections.abc import Callable
from typing import Any

from ghostgpu.replay.plane import ControlPlane
from ghostgpu.snapshot.model.objects import manifest
from ghostgpu.snapshot.model.storage import BIND_COMPLETED, SELECTED_NODE

CLAIMS = "/api/v1/persistentvolumeclaims"
_VOLUMES = "/api/v1/persistentvolumes"


def provision(plane: ControlPlane, is_due: Callable[[Any], bool] = lambda _: False) -> None:
    """A claim that `is_due` gets a volume without waiting for the scheduler."""
    claims = plane.call("GET", CLAIMS)["items"]
    if not (unbound := [each for each in claims if not each["spec"].get("volumeName")]):
        return
    # Only the scheduler's own references have a UID.
    chosen = {
        each["spec"].get("claimRef", {}).get("uid"): each["metadata"]["name"]
        for each in plane.call("GET", _VOLUMES)["items"]
    }
    for claim in unbound:
        metadata = claim["metadata"]
        name = chosen.get(metadata["uid"])
        if not name and (SELECTED_NODE in metadata.get("annotations", ()) or is_due(claim)):
            name = plane.call("POST", _VOLUMES, _volume_for(claim))["metadata"]["name"]
        if name:
            path = f"/api/v1/namespaces/{metadata['namespace']}/persistentvolumeclaims"
            change = {
                "metadata": {"annotations": {BIND_COMPLETED: "yes"}},
                "spec": {"volumeName": name},
            }
            plane.call("PATCH", f"{path}/{metadata['name']}", change)
            plane.call("PATCH", f"{path}/{metadata['name']}/status", {"status": {"phase": "Bound"}})


def _volume_for(claim: Any) -> dict[str, Any]:
    name, wanted = f"pvc-{claim['metadata']['uid']}", claim["spec"]
    spec = {
        "capacity": wanted["resources"]["requests"],
        "accessModes": wanted["accessModes"],
        "csi": {"driver": "ghostgpu.dev", "volumeHandle": name},
    }
    return manifest("v1", "PersistentVolume", name, spec=spec)
