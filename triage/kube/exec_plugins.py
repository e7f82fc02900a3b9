"""Runs a kubeconfig's `exec` credential plugin as kubectl does."""

import asyncio
import json
import os
import sys
from base64 import b64encode
from contextlib import suppress
from typing import Any

import msgspec

from triage.kube.kubeconfig import Cluster, Exec, content_of
from triage.text import quoted

_GROUP = "client.authentication.k8s.io"
_SECONDS = 300  # long enough for a person to sign in with a browser


class Status(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: str | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    status: Status
    api_version: str | None = None


async def run_plugin(plugin: Exec, cluster: Cluster) -> Status:
    """Return a token, a certificate with its key, or both. Raises ValueError."""
    if plugin.api_version not in (f"{_GROUP}/v1", f"{_GROUP}/v1beta1"):
        raise ValueError(f"exec.apiVersion {quoted(plugin.api_version)} is not supported; use {_GROUP}/v1 or v1beta1")
    interactive = plugin.interactive_mode != "Never" and _is_terminal(sys.stdin)
    if plugin.interactive_mode == "Always" and not interactive:
        raise ValueError("exec.interactiveMode is Always, but standard input is not a terminal")
    spec: dict[str, object] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _details(cluster)
    try:
        return _status(await _output(plugin, spec), plugin.api_version)
    except ValueError as error:
        raise ValueError(f"the credential plugin {plugin.command} {error}") from None


def _details(cluster: Cluster) -> dict[str, object]:
    authority = content_of("certificate-authority", cluster.certificate_authority, cluster.certificate_authority_data)
    details = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": b64encode(authority).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": next((each.extension for each in cluster.extensions if each.name == f"{_GROUP}/exec"), None),
    }
    return {key: value for key, value in details.items() if value not in ("", False, None)}


async def _output(plugin: Exec, spec: dict[str, object]) -> bytes:
    """On a terminal, what the plugin says on standard error goes straight there, since it may be a sign-in prompt."""
    request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
    variables = {each.name: each.value for each in plugin.env}
    try:
        process = await asyncio.create_subprocess_exec(
            plugin.command,
            *plugin.args,
            env=os.environ | variables | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=None if spec["interactive"] else asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=None if _is_terminal(sys.stderr) else asyncio.subprocess.PIPE,
        )
    except OSError as error:
        raise ValueError(f"cannot be run: {error.strerror}. {plugin.install_hint}") from error
    try:
        output, complaint = await asyncio.wait_for(process.communicate(), _SECONDS)
    except TimeoutError:
        raise ValueError(f"gave no answer in {_SECONDS} seconds") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
    if process.returncode:
        raise ValueError(f"failed with status {process.returncode}. {(complaint or b'').decode(errors='replace')}")
    return output


def _status(output: bytes, api_version: str) -> Status:
    try:
        answer = msgspec.convert(json.loads(output), _ExecCredential)
    except ValueError:  # Its output may hold a secret, so it is not shown.
        raise ValueError("did not print an ExecCredential") from None
    if answer.api_version not in (None, api_version):
        raise ValueError(f"answered in {quoted(str(answer.api_version))}, but exec.apiVersion is {api_version}")
    status = answer.status
    if bool(status.client_certificate_data) != bool(status.client_key_data):
        raise ValueError("gave only one of clientCertificateData and clientKeyData")
    if not (status.token or status.client_certificate_data):
        raise ValueError("gave neither a token nor a certificate")
    return status


def _is_terminal(stream: Any) -> bool:
    return bool(stream and stream.isatty())
