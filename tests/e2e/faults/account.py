"""A ServiceAccount for the controller, whose rights and tokens a test can take away."""

import uuid

from testcluster import workloads

_RBAC = "rbac.authorization.k8s.io"
_RULES = [
    {
        "apiGroups": ["", "batch", "podtriage.io", "coordination.k8s.io"],
        "resources": ["pods", "pods/status", "events", "jobs", "jobs/status", "cronjobs", "triagepolicies", "leases"],
        "verbs": ["get", "list", "watch", "create", "update", "patch", "delete"],
    },
    {
        "apiGroups": ["podtriage.io"],
        "resources": ["triagerecords", "triagescopes"],
        "verbs": ["get", "list", "create", "update", "patch", "delete"],
    },
    {"apiGroups": ["apps"], "resources": ["replicasets"], "verbs": ["get"]},
]


class Account:
    """Has enough for `--namespaced` in these namespaces, and lives in the first."""

    def __init__(self, *namespaces):
        self._namespaces, self._home = namespaces, namespaces[0]
        self._secret = None
        self._home.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "triage"}})
        for ns in namespaces:
            ns.create({"apiVersion": f"{_RBAC}/v1", "kind": "Role", "metadata": {"name": "triage"}, "rules": _RULES})
        self.grant()

    def grant(self):
        binding = {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "RoleBinding",
            "metadata": {"name": "triage"},
            "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": "triage"},
            "subjects": [{"kind": "ServiceAccount", "name": "triage", "namespace": self._home.name}],
        }
        for ns in self._namespaces:
            ns.create(binding)

    def deny(self):
        for ns in self._namespaces:
            ns.delete("RoleBinding", "triage")

    def new_token(self):
        """A token that works until `revoke_token` deletes the Secret that it is bound to."""
        self._secret = f"token-{uuid.uuid4().hex[:8]}"
        self._home.create(workloads.secret(self._secret))
        return self._home.token("triage", secret=self._secret)

    def revoke_token(self):
        self._home.delete("Secret", self._secret)
