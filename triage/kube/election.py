"""Leader election on a Lease.

Replicas never compare clocks. A standby waits until it has itself seen the Lease stand still for the whole
duration, and a leader stops writing well before that much time has passed since it last began to renew.
"""

import asyncio
import contextlib
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import structlog

from triage.kube.client import Client
from triage.kube.errors import ChangedError, KubeError
from triage.kube.resources import LEASES

log = structlog.get_logger()


class Election:
    """Give it a client of its own, so that no queue of other requests can delay a renewal."""

    def __init__(self, client: Client, namespace: str, name: str, identity: str, seconds: int) -> None:
        self._client, self._namespace, self._name, self._identity = client, namespace, name, identity
        self._seconds = seconds
        self._lease: dict[str, Any] | None = None
        self._changed_at = 0.0  # when we saw `_lease` take its present version
        self._leading_until = 0.0

    @property
    def leading(self) -> bool:
        """Worked out from the clock each time, so it is false at once in a process that was frozen."""
        return time.monotonic() < self._leading_until

    async def run(self, on_change: Callable[[], None]) -> None:
        period, announced = self._seconds / 7.5, False
        while True:
            held_until = self._leading_until
            try:
                async with asyncio.timeout(self._seconds / 3):
                    await self._try()
            except ChangedError as error:
                self._leading_until = 0.0
                if error.status == 404 and self._lease is None:  # it cannot be created: its namespace is missing
                    log.warning("cannot create the lease", lease=self._name, error=str(error))
            except (KubeError, TimeoutError) as error:
                log.warning("cannot reach the lease", lease=self._name, error=str(error) or "timed out")
            lapsed = announced and time.monotonic() >= held_until  # however briefly, work may have been set aside
            if self.leading != announced or lapsed:
                announced = self.leading
                log.info("leading" if announced else "standing by", identity=self._identity)
                on_change()
            await asyncio.sleep(period if self.leading else period / 2)

    async def resign(self, seconds: float) -> None:
        """Let the standby take over at once. Call it only when no more writes can follow."""
        if self.leading and self._lease:
            self._leading_until = 0.0
            with contextlib.suppress(KubeError, TimeoutError):
                async with asyncio.timeout(seconds):
                    lease = await self._client.get(LEASES, self._namespace, self._name)
                    if lease and lease["spec"].get("holderIdentity") == self._identity:
                        await self._write(lease, {"holderIdentity": ""})

    async def _try(self) -> None:
        began = time.monotonic()
        if not self.leading:
            self._observe(await self._client.get(LEASES, self._namespace, self._name))
        spec = self._lease.get("spec", {}) if self._lease else {}
        holder = spec.get("holderIdentity")
        stamp = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        claim: dict[str, Any] = {"holderIdentity": self._identity, "renewTime": stamp}
        if holder != self._identity:
            if holder and began - self._changed_at < spec.get("leaseDurationSeconds", self._seconds):
                return
            claim |= {"acquireTime": stamp, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        self._observe(await self._write(self._lease, claim | {"leaseDurationSeconds": self._seconds}))
        self._leading_until = began + self._seconds * 2 / 3

    def _observe(self, lease: dict[str, Any] | None) -> None:
        if lease is None and self._lease and self._lease.get("spec", {}).get("holderIdentity") != self._identity:
            # Deleted under its holder, who may go on writing until it next tries to renew.
            if time.monotonic() - self._changed_at < self._seconds:
                return
        elif lease == self._lease:
            return
        self._lease, self._changed_at = lease, time.monotonic()

    async def _write(self, lease: dict[str, Any] | None, fields: dict[str, Any]) -> dict[str, Any]:
        if lease is None:
            body = {"metadata": {"name": self._name}, "spec": fields}
            return await self._client.request(LEASES.type, "POST", LEASES.path(self._namespace), body=body)
        body = lease | {"spec": lease.get("spec", {}) | fields}
        return await self._client.request(LEASES.type, "PUT", LEASES.path(self._namespace, self._name), body=body)
