"""A real cluster for each queueing program, with its own CRDs and queues drawn at random."""

import time

import yaml

from ghostgpu.replay.installing.parts import definitions_beside
from ghostgpu.replay.queues import kai, kueue, volcano
from ghostgpu.replay.queues.running import refusal_of
from support.builders import H100, node
from support.control_plane import ControlPlane, path_of, wait_for
from support.incidents import controller
from support.scenario import GPU, pod, thing

KUEUE = "kueue.x-k8s.io/v1beta2"
VOLCANO = "scheduling.volcano.sh/v1beta1"
POOL, RACK = "acme.io/pool", "acme.io/rack"


class Site:
    """`submit` gives None if the job starts, and otherwise what the program said."""

    nodes = 8

    def __init__(self, programs, program, draw):
        self.draw, self.made = draw, {}
        self.plane = ControlPlane(programs | {self.binary: program}, scheduler=False, audit=False)
        self.manifests = definitions_beside(program, self.name)

    def begin(self):
        self.define()
        self.plane.create([thing("v1", "Namespace", "acme-ml")])
        labels = [{POOL: f"acme-{'ab'[n % 2]}", RACK: f"acme-{n // 2}"} for n in range(self.nodes)]
        self.plane.create(node(f"acme-{n}", H100 | each) for n, each in enumerate(labels))
        self.queues = self.draw_queues()
        self.start()

    def define(self):
        for path in sorted(self.manifests.glob(self.crds)):
            definition = yaml.load(path.read_text(), yaml.CSafeLoader)
            self.adapt(definition["spec"])
            self.plane.call(
                "POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition
            )
        self.plane.kubectl("wait", "--for=condition=Established", "crds", "--all")

    def adapt(self, spec):
        spec.pop("conversion", None)

    def create(self, name, items):
        self.made[name] = items
        self.plane.create(items)

    def withdraw(self, name):
        for item in self.made.pop(name):
            self.plane.send(
                "DELETE", f"{path_of(item)}/{item['metadata']['name']}?gracePeriodSeconds=0"
            )

    def get(self, item):
        return self.plane.call("GET", f"{path_of(item)}/{item['metadata']['name']}")

    def draw_job(self, name):
        draw = self.draw
        return {
            "name": name,
            "queue": draw.choice(self.queues * 4 + ["acme-absent"]),
            "pods": draw.randint(1, 4),
            "cards": draw.choice([1, 1, 2]),
            "is_urgent": draw.random() < 0.3,
        }

    def members(self, job, annotations, **spec):
        pods = [pod(f"{job['name']}-{n}", {GPU: job["cards"]}, **spec) for n in range(job["pods"])]
        for each in pods:
            each["metadata"]["annotations"] |= annotations
        return pods


class Kueue(Site):
    name, binary, crds = "kueue", "kueue", "*.yaml"

    def adapt(self, spec):
        spec["versions"] = [version for version in spec["versions"] if version["storage"]]
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": {"url": self.plane.url}}
        spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}

    def quotas(self, can_share):
        def quota():
            nominal = self.draw.choice([0, 2, 4, 6])
            limits = {
                "borrowingLimit": self.draw.randint(0, 4),
                "lendingLimit": self.draw.randint(0, nominal),
            }
            given = {key: n for key, n in limits.items() if can_share and self.draw.random() < 0.4}
            return {"name": GPU, "nominalQuota": nominal, **given}

        flavors = [{"name": f"acme-{each}", "resources": [quota()]} for each in "ab"]
        return [{"coveredResources": [GPU], "flavors": flavors[: self.draw.randint(1, 2)]}]

    def draw_queues(self):
        names = [f"acme-queue-{n}" for n in range(4)]
        items = [
            thing(
                KUEUE, "ResourceFlavor", f"acme-{each}", spec={"nodeLabels": {POOL: f"acme-{each}"}}
            )
            for each in "ab"
        ]
        inner = {"parentName": "acme-top", "resourceGroups": self.quotas(True)}
        items.append(thing(KUEUE, "Cohort", "acme-inner", spec=inner))
        for name in names:
            cohort = self.draw.choice([None, "acme-top", "acme-inner", "acme-inner"])
            spec = {
                "namespaceSelector": {},
                "resourceGroups": self.quotas(cohort),
                "cohortName": cohort,
            }
            items.append(thing(KUEUE, "ClusterQueue", name, spec=spec))
            items.append(thing(KUEUE, "LocalQueue", name, "acme-ml", spec={"clusterQueue": name}))
        self.plane.create(items)
        return names

    def start(self):
        kueue.start(self.plane, {})
        wait_for(lambda: str(self.plane.list("ClusterQueue")).count("Can admit") == 4, "the queues")

    def template(self, job):
        return pod(
            "x", {GPU: job["cards"]}, nodeSelector={POOL: "acme-b"} if job["is_urgent"] else {}
        )

    def workload(self, job):
        made = controller("Job", f"acme-{job['name']}", self.template(job), parallelism=job["pods"])
        made["metadata"]["labels"] = {"kueue.x-k8s.io/queue-name": job["queue"]}
        return made

    def submit(self, job):
        sets = [
            {
                "name": "acme-set",
                "count": job["pods"],
                "template": {"spec": self.template(job)["spec"]},
            }
        ]
        spec = {"queueName": job["queue"], "podSets": sets}
        self.create(
            job["name"], [thing(KUEUE, "Workload", f"acme-{job['name']}", "acme-ml", spec=spec)]
        )

        def verdicts():
            conditions = self.get(self.made[job["name"]][0]).get("status", {}).get("conditions", ())
            return [each for each in conditions if each["type"] == "QuotaReserved"]

        [said] = wait_for(verdicts, "Kueue")
        return None if said["status"] == "True" else said["message"]

    def withdraw(self, name):
        super().withdraw(name)

        def is_counted():
            held = sum(
                "admission" in each.get("status", {}) for each in self.plane.list("Workload")
            )
            queues = self.plane.list("ClusterQueue")
            return held == sum(each["status"].get("reservingWorkloads", 0) for each in queues)

        wait_for(is_counted, "the quota to be freed")


class Volcano(Site):
    name, binary, crds, nodes = "volcano", "vc-scheduler", "[nst][oco]*.yaml", 3

    def draw_queues(self):
        self.is_tree = self.draw.random() < 0.5
        names = [f"acme-queue-{n}" for n in range(4)]
        parent = {"capability": {GPU: self.draw.choice([6, 10])}, "parent": "root"}
        specs = {"root": {}, "default": {"parent": "root"}, "acme-parent": parent}
        for name in names:
            specs[name] = {"weight": self.draw.choice([1, 2, 5]), "parent": "root"}
            if self.is_tree and self.draw.random() < 0.5:
                specs[name]["parent"] = "acme-parent"
            if self.draw.random() < 0.6:
                specs[name]["capability"] = {GPU: self.draw.choice([3, 4, 6])}
            elif specs[name]["parent"] == "root":
                specs[name] |= {"guarantee": {"resource": {GPU: 4}}, "deserved": {GPU: 4}}
        for name, spec in specs.items():
            [made] = self.plane.create([thing(VOLCANO, "Queue", name, spec=spec)])
            self.plane.set_status(made, state="Open")
        return names

    def start(self):
        share = (
            {"name": "capacity", "enableHierarchy": True}
            if self.is_tree
            else {"name": "proportion"}
        )
        plugins = [{"name": n} for n in ("priority", "gang", "overcommit", "predicates")]
        config = {"actions": "enqueue, allocate", "tiers": [{"plugins": [*plugins, share]}]}
        data = {"volcano-scheduler.conf": yaml.safe_dump(config)}
        self.plane.create(
            [thing("v1", "ConfigMap", "volcano-scheduler-configmap", "acme-ml", data=data)]
        )
        volcano.start(self.plane, config, set())

    def workload(self, job):
        task = {
            "replicas": job["pods"],
            "template": {"spec": pod("x", {GPU: job["cards"]})["spec"]},
        }
        spec = {"queue": job["queue"], "tasks": [task]}
        return thing(
            "batch.volcano.sh/v1alpha1", "Job", f"acme-{job['name']}", "acme-ml", spec=spec
        )

    def cycles(self, more):
        def count():
            return self.plane.log(self.binary).count("Close Session")

        before = count()
        wait_for(lambda: count() >= before + more, "some cycles")

    def submit(self, job):
        name, least = f"acme-{job['name']}", {GPU: job["pods"] * job["cards"]}
        spec = {"queue": job["queue"], "minMember": job["pods"], "minResources": least}
        pods = self.members(job, {"scheduling.k8s.io/group-name": name}, schedulerName="volcano")
        self.create(job["name"], [*pods, thing(VOLCANO, "PodGroup", name, "acme-ml", spec=spec)])
        self.cycles(4)
        self.plane.run_pods()
        self.cycles(2)
        found = list(map(self.get, pods))
        return None if all("nodeName" in each["spec"] for each in found) else refusal_of(found[0])

    def withdraw(self, name):
        super().withdraw(name)
        self.cycles(2)


class Kai(Site):
    name, binary, crds = "kai", "kai-scheduler", "*_[bpqt]*.yaml"

    def draw_queues(self):
        def queue(name, parent, sizes):
            free = {"quota": -1, "limit": -1, "overQuotaWeight": 1}
            cards = free | {
                "quota": self.draw.choice(sizes),
                "limit": self.draw.choice([-1, *sizes]),
            }
            resources = {"cpu": free, "memory": free, "gpu": cards}
            spec = {"displayName": f"Acme {name}", "parentQueue": parent, "resources": resources}
            return thing("scheduling.run.ai/v2", "Queue", name, spec=spec)

        names = [f"acme-queue-{n}" for n in range(4)]
        self.plane.create(queue(f"acme-top-{n}", "", [6, 10]) for n in range(2))
        self.plane.create(
            queue(name, f"acme-top-{n % 2}", [2, 4, 7]) for n, name in enumerate(names)
        )
        for name, value in (("acme-train", 50), ("acme-serve", 125)):
            self.plane.create([thing("scheduling.k8s.io/v1", "PriorityClass", name, value=value)])
        return names

    def start(self):
        kai.start(self.plane, {"actions": "allocate"}, "kai-scheduler", period="200ms")

    def spec(self, job):
        priority = "acme-serve" if job["is_urgent"] else "acme-train"
        return {"schedulerName": "kai-scheduler", "priorityClassName": priority}

    def workload(self, job):
        template = pod(
            "x", {GPU: job["cards"]}, {"kai.scheduler/queue": job["queue"]}, **self.spec(job)
        )
        made = controller("Job", f"acme-{job['name']}", template, parallelism=job["pods"])
        made["metadata"]["annotations"] = {"kai.scheduler/batch-min-member": str(job["pods"])}
        return made

    def submit(self, job):
        name, priority = f"acme-{job['name']}", self.spec(job)["priorityClassName"]
        spec = {"queue": job["queue"], "minMember": job["pods"], "priorityClassName": priority}
        pods = self.members(job, {"pod-group-name": name}, **self.spec(job))
        group = thing("scheduling.run.ai/v2alpha2", "PodGroup", name, "acme-ml", spec=spec)
        self.create(job["name"], [*pods, group])

        def bindings():
            listed = self.plane.items(kai.BINDINGS)
            return [listed.get(("acme-ml", each["metadata"]["name"])) for each in pods]

        wait_for(lambda: all(bindings()) or refusal_of(self.get(pods[0])), "KAI")
        if not all(bindings()):
            return refusal_of(self.get(pods[0]))
        # As KAI's binder would.
        for each in bindings():
            target, metadata = (
                {"name": each["spec"]["selectedNode"]},
                {"name": each["metadata"]["name"]},
            )
            path = f"/api/v1/namespaces/acme-ml/pods/{metadata['name']}/binding"
            self.plane.call("POST", path, {"metadata": metadata, "target": target})
        self.plane.run_pods()
        return None

    def withdraw(self, name):
        for item in self.made[name]:
            self.plane.send(
                "DELETE", f"{kai.BINDINGS.path(namespace='acme-ml')}/{item['metadata']['name']}"
            )
        super().withdraw(name)
        time.sleep(0.3)


SITES = {each.name: each for each in (Kueue, Volcano, Kai)}
