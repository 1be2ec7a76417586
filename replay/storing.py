"""Writes pods straight into the plane's etcd, many times quicker than through the server."""

import socket
from collections.abc import Sequence
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

import msgspec

from ghostgpu.replay.plane import ETCD_SOCKET, ControlPlane
from ghostgpu.snapshot.model.objects import Manifest

# etcd takes 128 writes and 1.5 MiB at once.
_BATCH = 100


def store_pods(plane: ControlPlane, pods: Sequence[Manifest]) -> int:
    """Nothing checks or completes them, so each must be a copy of one that the server returned.

    Returns how many were stored. The socket is out of reach if the folder's path is very long.
    """
    stored, revision = 0, ""
    with closing(HTTPConnection("etcd")) as connection:
        try:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(str(plane.folder / ETCD_SOCKET))
            while batch := pods[stored : stored + _BATCH]:
                body = msgspec.json.encode({"success": list(map(_put, batch))})
                connection.request("POST", "/v3/kv/txn", body)
                if (response := connection.getresponse()).status != HTTPStatus.OK:
                    break
                revision = msgspec.json.decode(response.read())["header"]["revision"]
                stored += len(batch)
        except (OSError, HTTPException):
            plane.check()
    if stored:
        last = pods[stored - 1]["metadata"]
        path = (
            f"/api/v1/namespaces/{last['namespace']}/pods/{last['name']}?resourceVersion={revision}"
        )
        # The scheduler reads from the server's cache, which is some way behind.
        plane.wait_for(
            lambda: plane.send("GET", path).status == HTTPStatus.OK,
            "kube-apiserver",
            "missed a pod",
        )
    return stored


def _put(pod: Manifest) -> dict[str, object]:
    key = f"/registry/pods/{pod['metadata']['namespace']}/{pod['metadata']['name']}"
    return {"requestPut": {"key": key.encode(), "value": msgspec.json.encode(pod)}}
