"""Finds the cluster and the user as kubectl does, and keeps the credentials current."""

import asyncio
import json
import logging
import os
import re
import sys
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import load_incluster_config
from kubernetes_asyncio.config.kube_config import FileOrData, KubeConfigLoader, KubeConfigMerger

from triage.kube.errors import CredentialsError
from triage.text import printable

_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
# Token files are rotated in place, well before the old token expires.
_REREAD_AFTER = timedelta(minutes=1)
_PLUGIN_SECONDS = 300  # long enough for a person to sign in with a browser

# It logs what it then raises, and we report that once.
logging.getLogger("kubernetes_asyncio").setLevel(logging.CRITICAL)


@dataclass(frozen=True, slots=True)
class Credentials:
    configuration: Configuration
    namespace: str  # the context's, or the pod's
    good_until: datetime

    @property
    def authorization(self) -> str | None:
        token: str | None = self.configuration.api_key.get("BearerToken")
        return token.strip() if token else None


@dataclass(frozen=True, slots=True)
class Access:
    """The values of `--kubeconfig` and `--context`."""

    kubeconfig: str | None = None
    context: str | None = None

    async def load(self) -> Credentials:
        """Read the credentials anew, running the exec plugin if there is one."""
        listed = self.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
        files: list[str] = []
        try:
            if files := _existing(listed):
                return await self._from_files(files)
            if not self.kubeconfig and not self.context and "KUBERNETES_SERVICE_HOST" in os.environ:
                configuration = Configuration()
                load_incluster_config(configuration, try_refresh_token=False)
                return Credentials(configuration, own_namespace() or "default", datetime.now(UTC) + _REREAD_AFTER)
        except Exception as error:  # the loader lets YAML, file, type and assertion errors through
            in_pod = not isinstance(error, OSError) and not files
            source = "the pod's service account" if in_pod else ", ".join(files) or listed
            raise CredentialsError(printable(f"cannot use {source}: {str(error) or type(error).__name__}")) from error
        raise CredentialsError(printable(f"no cluster is set up: {listed} is missing or empty; try --kubeconfig"))

    async def _from_files(self, files: list[str]) -> Credentials:
        merged = KubeConfigMerger(os.pathsep.join(files))
        # The library takes the current context from the last file. kubectl takes it from the first.
        named = (merged.config_files[file].get("current-context") for file in files)
        context = self.context or next((name for name in named if name), None)
        if context is None:
            raise ValueError("it has no current context; try --context")
        if all(each["name"] != context for each in merged.config.value["contexts"]):  # type: ignore[union-attr]
            raise ValueError(f"it has no context called {context}")
        loader = _Loader(config_dict=merged.config, active_context=context, config_base_path=None)
        configuration = Configuration()
        await loader.load_and_set(configuration)
        now = datetime.now(UTC)
        expiry = getattr(loader, "exec_plugin_expiry", None)
        good_until = now + (expiry - now) * 0.9 if expiry else now + _REREAD_AFTER
        namespace = (loader.current_context or {})["context"].get("namespace") or "default"
        return Credentials(configuration, str(namespace), good_until)


class _Loader(KubeConfigLoader):
    """Runs exec plugins as kubectl does.

    The library hides a plugin's sign-in prompt, looks for `./plugin` in the current folder, leaves out the cluster's
    details, forgets when a certificate expires, and waits for ever.
    """

    cert_file: str | None
    key_file: str | None

    async def load_from_exec_plugin(self) -> bool:
        user: Any = self._user
        plugin = user["exec"].value
        spec: dict[str, object] = {"interactive": plugin.get("interactiveMode") != "Never" and _is_terminal(sys.stdin)}
        if plugin.get("provideClusterInfo"):
            spec["cluster"] = self._cluster_details()
        status = await _run_plugin(plugin, self._get_base_path(user.path), spec)
        if token := status.get("token"):
            self.token = f"Bearer {token}"
        if status.get("clientCertificateData") and status.get("clientKeyData"):
            self.cert_file, self.key_file = (
                FileOrData(status, None, key, base64_file_content=False).as_file()
                for key in ("clientCertificateData", "clientKeyData")
            )
        elif not token:
            raise ValueError(f"the credential plugin {plugin['command']} gave neither a token nor a certificate")
        if expiry := status.get("expirationTimestamp"):
            self.exec_plugin_expiry = datetime.fromisoformat(expiry).astimezone(UTC)
        return True

    def _cluster_details(self) -> dict[str, object]:
        cluster: Any = self._cluster
        details: dict[str, Any] = dict(cluster.value)
        if file := details.pop("certificate-authority", None):
            details["certificate-authority-data"] = b64encode((Path(cluster.path).parent / file).read_bytes()).decode()
        for extension in details.pop("extensions", None) or ():
            if extension.get("name") == "client.authentication.k8s.io/exec":
                details["config"] = extension.get("extension")
        return details


async def _run_plugin(plugin: dict[str, Any], folder: str, spec: dict[str, object]) -> dict[str, Any]:
    """Return the status of its ExecCredential. On a terminal, what it says on standard error goes straight there."""
    command = str(plugin["command"])
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    variables = {each["name"]: str(each["value"]) for each in plugin.get("env") or ()}
    try:
        process = await asyncio.create_subprocess_exec(
            Path(folder, command) if os.sep in command else command,
            *map(str, plugin.get("args") or ()),
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if spec["interactive"] else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=None if _is_terminal(sys.stderr) else asyncio.subprocess.PIPE,
        )
    except OSError as error:
        hint = plugin.get("installHint") or ""
        raise ValueError(f"the credential plugin {command} cannot be run: {error.strerror}. {hint}") from error
    try:
        output, complaint = await asyncio.wait_for(process.communicate(), _PLUGIN_SECONDS)
    except TimeoutError:
        raise ValueError(f"the credential plugin {command} gave no answer in {_PLUGIN_SECONDS} seconds") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode:
        said = (complaint or b"").decode(errors="replace")
        raise ValueError(f"the credential plugin {command} failed with status {process.returncode}. {said}")
    try:
        return dict(json.loads(output)["status"])
    except (ValueError, KeyError, TypeError):  # its output may hold a secret, so it is not shown
        raise ValueError(f"the credential plugin {command} did not print an ExecCredential") from None


def _is_terminal(stream: Any) -> bool:
    return bool(stream and stream.isatty())


def _existing(listed: str) -> list[str]:
    """kubectl passes over the files of a list that are missing or hold nothing."""
    paths = [Path(name).expanduser() for name in listed.split(os.pathsep) if name]
    return [str(path) for path in paths if path.is_file() and re.search(rb"(?m)^\s*[^\s#-]", path.read_bytes())]


def own_namespace() -> str | None:
    """The namespace that this process runs in, if it runs in a pod."""
    if named := os.environ.get("POD_NAMESPACE"):
        return named
    return _NAMESPACE_FILE.read_text().strip() if _NAMESPACE_FILE.is_file() else None
