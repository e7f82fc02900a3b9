"""People with few rights, and the command line as they run it."""

import json
import os
import subprocess

from testcluster.controller import TRIAGE
from testcluster.kubeconfig import write

RBAC = "rbac.authorization.k8s.io"


def environment(kubeconfig=None):
    path = {"PATH": f"{TRIAGE.parent}{os.pathsep}{os.environ['PATH']}"}
    return os.environ | path | ({"KUBECONFIG": str(kubeconfig)} if kubeconfig else {})


def run(*command, kubeconfig=None, stdin=None):
    options = {"env": environment(kubeconfig), "input": stdin}
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def explain(*args, kubeconfig=None, stdin=None):
    result = run("triage", "explain", *args, kubeconfig=kubeconfig, stdin=stdin)
    assert result.returncode == 0, result.stderr
    return result


def entries(*args, **options):
    return json.loads(explain(*args, "-o", "json", **options).stdout)


def once_explained(ns, *args):
    """The entries, as soon as there are any."""
    return ns.wait_for(f"explain {args} to find something", lambda: entries(*args, "-n", ns.name))


def error_line(*args, kubeconfig=None):
    result = run("triage", "explain", *args, kubeconfig=kubeconfig)
    assert (result.returncode, result.stdout) == (1, "")
    [line] = result.stderr.splitlines()
    return line


def reader(ns, name="viewer", resources=None):
    """The token of an account that has the `view` role in `ns`, or else may read just these resources."""
    metadata = {"name": name}
    ns.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    role = {"kind": "Role", "name": name} if resources else {"kind": "ClusterRole", "name": "view"}
    if resources:
        rules = [{"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list"]}]
        ns.create({"apiVersion": f"{RBAC}/v1", "kind": "Role", "metadata": metadata, "rules": rules})
    binding = {"roleRef": {"apiGroup": RBAC, **role}, "subjects": [{"kind": "ServiceAccount", "name": name}]}
    ns.create({"apiVersion": f"{RBAC}/v1", "kind": "RoleBinding", "metadata": metadata, **binding})
    attributes = {"namespace": ns.name, "verb": "list", "resource": "pods"}
    spec = {"user": f"system:serviceaccount:{ns.name}:{name}", "resourceAttributes": attributes}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}, "spec": spec}
    ns.wait_for("the role to take effect", lambda: ns.api.create(review)["status"]["allowed"])
    return ns.token(name)


def write_kubeconfig(folder, cluster, ns, **user):
    """Its one context is called `user`, and has `ns` as its namespace."""
    return write(folder / "config", "user", cluster.server, user, ca=cluster.ca, namespace=ns.name)
