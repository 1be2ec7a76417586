"""A kwokctl cluster on loopback, made from local programs by the recipe that `render` prints."""

import pytest

from support.control_plane import find_program
from support.kwok import BINARIES, Simulator


@pytest.fixture
def simulator(programs, needs, tmp_path):
    names = [*BINARIES.values(), "kwokctl"]
    made = Simulator(tmp_path, {name: needs(find_program(name), name) for name in names})
    yield made
    made("kwokctl delete cluster")


@pytest.fixture
def job():
    def made(name, pods, limits=None, *, labels=None, annotations=None, claim=None, **more):
        container = {"name": "main", "image": "none", "resources": {"limits": limits or {}}}
        spec = {"containers": [container], "restartPolicy": "Never", **more}
        spec["tolerations"] = [{"operator": "Exists"}]
        if claim:
            container["resources"]["claims"] = [{"name": "it"}]
            spec["resourceClaims"] = [{"name": "it", "resourceClaimTemplateName": claim}]
        template = {"metadata": {"annotations": annotations or {}}, "spec": spec}
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": name, "labels": labels or {}},
            "spec": {"parallelism": pods, "backoffLimit": 0, "template": template},
        }

    return made
