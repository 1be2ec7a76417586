"""DeviceClasses and ResourceSlices as manifests, for kwok and for `replay`."""

from collections.abc import Iterator

from ghostgpu.snapshot.model.dra import ResourceClaim
from ghostgpu.snapshot.model.objects import Manifest, manifest
from ghostgpu.snapshot.model.registry import DRA_API_VERSION
from ghostgpu.transform.cluster.manifests import class_manifest
from ghostgpu.transform.cluster.marks import ADDED, STOCK
from ghostgpu.transform.cluster.objects import Cluster, DeviceClass
from ghostgpu.transform.hardware import tables


def stock_class(name: str, driver: str, attributes: dict[str, str | int]) -> Manifest:
    tests = [f"device.driver == '{driver}'"]
    tests += [
        f"device.attributes['{driver}'].{key} == {value!r}" for key, value in attributes.items()
    ]
    return class_manifest(DeviceClass(name, [" && ".join(tests)]), annotations={ADDED: STOCK})


def class_manifests(cluster: Cluster) -> Iterator[Manifest]:
    yield from map(class_manifest, cluster.classes)
    # A stock class in place of one that was dropped would select other devices.
    if cluster.classes or any(gap.code == "class-dropped" for gap in cluster.metadata.gaps):
        return
    # A pod may be Pending because the cluster really has no class.
    if cluster[ResourceClaim] and cluster.lists_classes:
        return
    for driver in sorted({piece.driver for piece in cluster.slices}):
        known = [row for row in tables.table("vendors")["classes"] if row["driver"] == driver]
        for row in known or [{"name": driver.lower(), "driver": driver, "attributes": {}}]:
            yield stock_class(**row)


def slice_manifests(cluster: Cluster) -> Iterator[Manifest]:
    for (driver, slice_pool), slices in cluster.slice_pools().items():
        # Devices are tried in the order of their slices' names.
        width = len(str(len(slices) - 1))
        for index, piece in enumerate(slices):
            name = f"{slice_pool}-{driver.lower()}-{index:0{width}}"
            yield manifest(DRA_API_VERSION, "ResourceSlice", name, spec=piece)
