"""Finds the cluster and the user as kubectl does, and keeps the credentials current."""

import logging
import os
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import load_incluster_config
from kubernetes_asyncio.config.kube_config import KubeConfigLoader, KubeConfigMerger

from triage.kube.errors import CredentialsError
from triage.text import printable

_NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
# Token files are rotated in place, well before the old token expires.
_REREAD_AFTER = timedelta(minutes=1)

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
        files = _existing(listed)
        try:
            if files:
                return await self._from_files(files)
            if not self.kubeconfig and not self.context and "KUBERNETES_SERVICE_HOST" in os.environ:
                configuration = Configuration()
                load_incluster_config(configuration, try_refresh_token=False)
                return Credentials(configuration, own_namespace() or "default", datetime.now(UTC) + _REREAD_AFTER)
        except Exception as error:  # the loader lets YAML, file, type and assertion errors through
            source = ", ".join(files) or "the pod's service account"
            raise CredentialsError(printable(f"cannot use {source}: {error or type(error).__name__}")) from error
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
        loader = KubeConfigLoader(config_dict=merged.config, active_context=context, config_base_path=None)
        configuration = Configuration()
        await loader.load_and_set(configuration)
        now = datetime.now(UTC)
        expiry = getattr(loader, "exec_plugin_expiry", None)
        good_until = now + (expiry - now) * 0.9 if expiry else now + _REREAD_AFTER
        namespace = (loader.current_context or {})["context"].get("namespace") or "default"
        return Credentials(configuration, str(namespace), good_until)


def _existing(listed: str) -> list[str]:
    paths = [Path(name).expanduser() for name in listed.split(os.pathsep) if name]
    return [str(path) for path in paths if path.is_file() and path.stat().st_size]


def own_namespace() -> str | None:
    """The namespace that this process runs in, if it runs in a pod."""
    if named := os.environ.get("POD_NAMESPACE"):
        return named
    return _NAMESPACE_FILE.read_text().strip() if _NAMESPACE_FILE.is_file() else None
