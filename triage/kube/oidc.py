"""The `oidc` auth-provider: an ID token that is refreshed when it has expired, and then saved, as kubectl does."""

import asyncio
import errno
import json
import os
import time
from base64 import b64encode, urlsafe_b64decode
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus

import aiohttp

from triage.kube.kubeconfig import document_in
from triage.kube.proxies import proxy_for, without_passwords
from triage.kube.tls import trusting
from triage.yaml.values import as_yaml

_MARGIN_SECONDS = 10  # as in client-go
_TIMEOUT = aiohttp.ClientTimeout(total=20)
_LOCK_TRIES, _LOCK_PAUSE_SECONDS = 20, 0.1


def seconds_left(id_token: str) -> float:
    """How much longer the token is used. Checking its signature is the API server's job."""
    if not id_token:
        return 0
    try:
        _, payload, _ = id_token.split(".")
        expiry = json.loads(urlsafe_b64decode(payload + "==")).get("exp", "inf")
        return float(expiry) - _MARGIN_SECONDS - time.time()
    except (ValueError, TypeError, AttributeError):
        raise ValueError("the auth-provider's id-token is not a JWT") from None


async def refresh(config: dict[str, str], authority: str | None) -> dict[str, str]:
    """Return the fields of `config` that have new values. `authority` is the file of the issuer's CA."""
    for name in ("refresh-token", "idp-issuer-url", "client-id"):
        if not config.get(name):
            raise ValueError(f"the auth-provider has no valid id-token, and no {name} to get one with; sign in again")
    issuer = config["idp-issuer-url"].rstrip("/")
    try:
        connector = aiohttp.TCPConnector(ssl=trusting(authority))
        async with aiohttp.ClientSession(connector=connector, timeout=_TIMEOUT) as session:
            answer = await _new_tokens(session, issuer, config)
    except (aiohttp.ClientError, OSError, ValueError) as error:
        address = issuer.rpartition("@")[2]  # A password may come before it.
        raise ValueError(f"the auth-provider's id-token cannot be refreshed at {address}: {_why(error)}") from None
    # An issuer that sends no new refresh token keeps the old one good.
    return {"id-token": answer["id_token"], "refresh-token": answer.get("refresh_token") or config["refresh-token"]}


def _why(error: Exception) -> str:
    if isinstance(error, aiohttp.InvalidURL | aiohttp.NonHttpUrlClientError | UnicodeError):  # These quote the URL.
        return "idp-issuer-url, or an address that it leads to, is not a URL that can be used"
    return "it timed out" if isinstance(error, TimeoutError) else without_passwords(str(error))


async def _new_tokens(session: aiohttp.ClientSession, issuer: str, config: dict[str, str]) -> dict[str, Any]:
    status, discovery = await _ask(session, "GET", f"{issuer}/.well-known/openid-configuration")
    if not isinstance(endpoint := discovery.get("token_endpoint"), str):
        raise ValueError(f"it answered {status} with no token_endpoint")
    grant = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    name, secret = config["client-id"], config.get("client-secret", "")
    basic = b64encode(f"{quote_plus(name)}:{quote_plus(secret)}".encode()).decode()
    status, answer = await _ask(session, "POST", endpoint, data=grant, headers={"Authorization": f"Basic {basic}"})
    if status >= 300 or "error" in answer:  # Some issuers take the client's name and secret only in the form.
        form = grant | {"client_id": name} | ({"client_secret": secret} if secret else {})
        again = await _ask(session, "POST", endpoint, data=form)
        if again[1].get("error") != "invalid_client":  # Otherwise the first refusal says more.
            status, answer = again
    if status >= 300 or not isinstance(answer.get("id_token"), str):
        said = " ".join(str(answer[key]) for key in ("error", "error_description") if key in answer)
        raise ValueError(f"it answered {status} with {said or 'no id_token'}; sign in again")
    return answer


async def _ask(session: aiohttp.ClientSession, method: str, url: str, **options: Any) -> tuple[int, dict[str, Any]]:
    async with session.request(method, url, proxy=proxy_for(url), allow_redirects=method == "GET", **options) as reply:
        with suppress(ValueError):
            if isinstance(body := json.loads(await reply.read()), dict):
                return reply.status, body
        return reply.status, {}


async def save(tokens: dict[str, str], file: Path, user: str) -> None:
    """Write the tokens to the kubeconfig, unless it is read-only.

    Many issuers accept a refresh token once, so kubectl could not sign in with the one that we have used.
    """
    for tries_left in reversed(range(_LOCK_TRIES)):
        try:
            return _write(tokens, file, user)
        except FileExistsError as error:
            if not tries_left:
                why = f"{error.filename} exists; remove it if no kubectl is running"
                raise ValueError(f"the refreshed id-token cannot be saved: {why}") from None
        except OSError as error:
            if isinstance(error, PermissionError) or error.errno == errno.EROFS:
                return None
            raise ValueError(f"the refreshed id-token cannot be saved: {error.strerror}") from None
        await asyncio.sleep(_LOCK_PAUSE_SECONDS)
    return None


def _write(tokens: dict[str, str], file: Path, user: str) -> None:
    """Take kubectl's lock, and write in place as it does, which keeps links, mounts, the owner and the mode."""
    if not file.is_file():
        return
    lock = Path(f"{file}.lock")
    os.close(os.open(lock, os.O_CREAT | os.O_EXCL, 0))
    try:
        with file.open("r+b") as opened:
            document = document_in(opened.read())
            for entry in document["users"]:
                if entry["name"] == user and (provider := entry["user"].get("auth-provider")):
                    provider["config"] |= tokens
            content = as_yaml(document)
            opened.seek(0)
            opened.write(content)
            opened.truncate()
    finally:
        lock.unlink()
