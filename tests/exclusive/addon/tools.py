"""kubectl and helm as a user runs them, and a release of the chart."""

import json
import subprocess

import urllib3

from testcluster import addon_image
from testcluster.api import condition
from tests.chart.helm import CHART, helm

NAME = "pod-triage"
END_TYPOS = [{"match": {"causes": ["InvalidImageName"]}, "action": "FailJob"}]


class KubectlError(Exception):
    pass


def kubectl(*arguments, stdin=None):
    command = ["kubectl", *map(str, arguments)]
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if result.returncode:
        raise KubectlError(result.stderr)
    return result.stdout


def apply(obj, *flags):
    return kubectl("apply", "--filename=-", *flags, stdin=json.dumps(obj))


def install_crds():
    kubectl("apply", "--server-side", "--force-conflicts", "--filename", CHART / "crds")
    kubectl("wait", "--for=condition=Established", "--filename", CHART / "crds")


def remove_crds():
    kubectl("delete", "--ignore-not-found", "--filename", CHART / "crds")


def readiness(api, policy, reason="Valid"):
    """The policy's Ready condition, once it has this reason for the present generation."""

    def reported():
        live = api.get(policy["kind"], policy["metadata"]["name"], policy["metadata"].get("namespace"))
        ready = condition(live, "Ready", None)
        current = ready and ready["observedGeneration"] == live["metadata"]["generation"]
        return current and ready["reason"] == reason and ready

    return api.wait_for(f"policy {policy['metadata']['name']} to be {reason}", reported)


class Release:
    def __init__(self, ns, name=NAME):
        """A name must contain `pod-triage`, so that the chart gives it to the release's objects unchanged."""
        self.ns, self.name = ns, name

    def deploy(self, verb, *flags, **values):
        image = {"repository": addon_image.REPOSITORY, "tag": addon_image.TAG, "pullPolicy": "Never"}
        notes = helm(verb, self.name, CHART, f"--namespace={self.ns.name}", *flags, values={"image": image, **values})
        self.ns.wait_for("the rollout", self._rolled_out)
        self.ns.wait_for("a leader", self.leader)
        return notes

    def uninstall(self):
        helm("uninstall", self.name, f"--namespace={self.ns.name}", "--ignore-not-found")
        self.ns.wait_for("the controller's pods to go", lambda: not self.pods())

    def pods(self):
        return self.ns.list("Pod", labels=f"app.kubernetes.io/instance={self.name}")

    def leader(self):
        holder = self.ns.get("Lease", self.name)["spec"].get("holderIdentity", "").partition("_")[0]
        return next((pod for pod in self.pods() if pod["metadata"]["name"] == holder), None)

    def metrics(self, pod):
        return urllib3.request("GET", f"http://{pod['status']['podIP']}:8080/metrics", timeout=30).data.decode()

    def may(self, verb, resource, namespace):
        """Whether the API server allows this to the release's ServiceAccount. A resource is `plural.group`."""
        plural, _, group = resource.partition(".")
        attributes = {"namespace": namespace, "verb": verb, "group": group, "resource": plural}
        spec = {"user": f"system:serviceaccount:{self.ns.name}:{self.name}", "resourceAttributes": attributes}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}}
        return self.ns.api.create(review | {"spec": spec})["status"]["allowed"]

    def refresh_volumes(self):
        """Any change to a pod has the kubelet update its volumes now, instead of within a minute or two."""
        version = self.ns.get("ConfigMap", f"{self.name}-rules")["metadata"]["resourceVersion"]
        for pod in self.pods():
            self.ns.patch("Pod", pod["metadata"]["name"], {"metadata": {"annotations": {"rules": version}}})

    def _rolled_out(self):
        live = self.ns.get("Deployment", self.name)
        status, wanted = live["status"], live["spec"]["replicas"]
        counts = {status.get("updatedReplicas"), status.get("readyReplicas"), len(self.pods())}
        return status.get("observedGeneration") == live["metadata"]["generation"] and counts == {wanted}


def assert_never_forbidden(release):
    assert 'triage_api_errors_total{code="403"}' not in release.metrics(release.leader())
