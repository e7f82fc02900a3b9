"""Starts, retries and stops the pods on the nodes, in the words of a real kubelet.

A container's script is read and not run: it ends if it finishes with `exit N`, after its `sleep S;` if it has one, and
it outlasts SIGTERM unless it has a `trap`. Init containers and probes are ignored.
"""

import asyncio
import itertools
import re

from testcluster.workloads import BUSYBOX
from tests.unit.simulation.clock import stamp
from tests.unit.simulation.reactions import Component, Switch, new_condition, record_event
from tests.unit.simulation.scheduler import NODE
from tests.unit.simulation.storage import is_deleting, is_finished

SYNC_SECONDS = 12  # between tries of a container that has no back-off
CUDA_ERROR = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
_NO_PLUGIN = 'plugin type="bridge" failed ({}): failed to find plugin "bridge" in path [/opt/cni/bin]'
_EXIT = re.compile(r"(?:sleep (\d+); )?exit (\d+)$")


class Kubelet(Component):
    def __init__(self, loop, storage):
        super().__init__(loop, storage)
        self.nodes = {NODE}  # those that have a kubelet
        self.broken_networks = set()  # of nodes, on which a sandbox can be neither made nor removed
        self.bad_gpus = set()  # of nodes, on which every container exits with CUDA_ERROR
        self.images = {BUSYBOX}  # those that a pull finds
        self.starting = Switch()  # anything at all for a new pod
        self.retries = Switch()  # the next try of a mount, a pull or a container
        self.pulls = Switch()  # the end of a pull that has begun
        self.deadlines = Switch()  # failing a pod whose activeDeadlineSeconds is 1
        self.deletions = Switch()  # stopping and removing a deleted pod

    def _hear(self, change):
        pod = change.object
        if change.kind.name != "Pod" or pod["spec"].get("nodeName") not in self.nodes:
            return
        uid = pod["metadata"]["uid"]
        if change.after is None or is_finished(pod):
            self._cancel((uid, "run"))
        if change.after is None:
            return
        if is_deleting(pod):
            if pod["metadata"]["deletionGracePeriodSeconds"]:
                self._begin((uid, "remove"), self._remove, pod)
        elif pod["spec"].get("activeDeadlineSeconds") == 1 and not is_finished(pod):
            self._begin((uid, "expire"), self._expire, pod)
        elif pod["status"].get("phase") == "Pending" and "containerStatuses" not in pod["status"]:
            self._begin((uid, "run"), self._run, pod)

    async def _run(self, pod):
        await self.starting.wait(0.1)
        names = [container["name"] for container in pod["spec"]["containers"]]
        creating = {"restartCount": 0, "ready": False, "state": {"waiting": {"reason": "ContainerCreating"}}}
        self._set_status(pod, startTime=stamp(), containerStatuses=[{"name": name, **creating} for name in names])
        await self._mount(pod)
        why = f'failed to setup network for sandbox "1f": {_NO_PLUGIN.format("add")}'
        await self._until_network_works(pod, "FailedCreatePodSandBox", f"Failed to create pod sandbox: {why}")
        self._set_status(pod, conditions=[new_condition("PodReadyToStartContainers")])
        async with asyncio.TaskGroup() as containers:
            for name in names:
                containers.create_task(self._keep_running(pod, name))

    async def _until_network_works(self, pod, reason, message):
        if pod["spec"]["nodeName"] in self.broken_networks:
            record_event(self._storage, pod, reason, message)
        while pod["spec"]["nodeName"] in self.broken_networks:
            await self.retries.wait(SYNC_SECONDS)

    async def _mount(self, pod):
        for pause in _back_off(0.5, 122):
            failures = [
                f'MountVolume.SetUp failed for volume "{volume["name"]}" : {lack}'
                for volume in pod["spec"].get("volumes", ())
                if (lack := self._lack(pod, volume.get("secret"), volume.get("configMap")))
            ]
            if not failures:
                return
            for failure in failures:
                record_event(self._storage, pod, "FailedMount", failure)
            await self.retries.wait(pause)

    async def _keep_running(self, pod, name):
        for restarts, pause in enumerate(_back_off(10, 300)):
            container = await self._prepare(pod, name)
            started = stamp()
            if container["command"][0] != "sh":
                self._fail_to_start(pod, name, container["command"][0])
                return
            self._event(pod, name, "Started", f"Started container {name}", "Normal")
            self._set_state(pod, name, {"running": {"startedAt": started}}, restartCount=restarts)
            has_bad_gpu = pod["spec"]["nodeName"] in self.bad_gpus
            if not (script := _EXIT.search("exit 1" if has_bad_gpu else container["command"][-1])):
                return
            await asyncio.sleep(int(script[1] or 1))
            code, policy = int(script[2]), pod["spec"].get("restartPolicy", "Always")
            ended = _terminated(code, started)
            ended["terminated"] |= {"message": CUDA_ERROR} if has_bad_gpu else {}
            self._set_state(pod, name, ended)
            if policy == "Never" or (policy == "OnFailure" and not code):
                return
            await asyncio.sleep(1)
            self._set_state(pod, name, _waiting("CrashLoopBackOff", f"back-off {pause}s"), lastState=ended)
            await self.retries.wait(pause)

    def _fail_to_start(self, pod, name, program):
        """The container is not started again, whatever the pod's restartPolicy."""
        why = f'unable to start container process: exec: "{program}": executable file not found in $PATH: unknown'
        self._event(pod, name, "Failed", f"Error: {why}")
        ended = _terminated(128, stamp())["terminated"] | {"reason": "StartError", "message": why}
        self._set_state(pod, name, {"terminated": ended})

    async def _prepare(self, pod, name):
        """Return the container once it has its image and its environment."""
        pull_pauses = _back_off(15, 300)
        while True:
            [container] = [each for each in self._storage.current(pod)["spec"]["containers"] if each["name"] == name]
            image = container["image"]
            if image != image.lower():
                why = f'Failed to apply default image tag "{image}": invalid reference format'
                self._event(pod, name, "InspectFailed", why)
                self._set_state(pod, name, _waiting("InvalidImageName", why))
            elif why := await self._pull(pod, name, image):
                await self._back_off_pulling(pod, name, image, why, next(pull_pauses))
                continue
            elif lack := self._lack_in_environment(pod, container):
                self._event(pod, name, "Failed", f"Error: {lack}")
                self._set_state(pod, name, _waiting("CreateContainerConfigError", lack))
            else:
                return container
            await self.retries.wait(SYNC_SECONDS)

    async def _pull(self, pod, name, image):
        """Return why it failed, if it did."""
        self._event(pod, name, "Pulling", f'Pulling image "{image}"', "Normal")
        await self.pulls.wait(0.1)
        if image in self.images:
            self._event(pod, name, "Pulled", f'Successfully pulled image "{image}"', "Normal")
            await asyncio.sleep(0.02)
            return None
        why = f'rpc error: code = NotFound desc = failed to resolve reference "{image}": {image}: not found'
        self._event(pod, name, "Failed", f'Failed to pull image "{image}": {why}')
        return why

    async def _back_off_pulling(self, pod, name, image, why, pause):
        """The status shows each failure but the first only at the next sync, and the back-off at the one after."""
        lag = SYNC_SECONDS if pause > 2 * SYNC_SECONDS else 1
        await asyncio.sleep(lag)
        self._set_state(pod, name, _waiting("ErrImagePull", why))
        await asyncio.sleep(SYNC_SECONDS)
        back_off = f'Back-off pulling image "{image}": ErrImagePull: {why}'
        self._set_state(pod, name, _waiting("ImagePullBackOff", back_off))
        await self.retries.wait(pause - lag - SYNC_SECONDS)

    def _lack_in_environment(self, pod, container):
        sources = (variable.get("valueFrom", {}) for variable in container.get("env", ()))
        lacks = (self._lack(pod, each.get("secretKeyRef"), each.get("configMapKeyRef")) for each in sources)
        return next(filter(None, lacks), None)

    def _lack(self, pod, secret, config_map):
        kind, reference = ("Secret", secret) if secret else ("ConfigMap", config_map)
        name = reference and (reference.get("secretName") or reference["name"])
        if name and not self._storage.find(kind, pod["metadata"]["namespace"], name):
            return f'{kind.lower()} "{name}" not found'
        return None

    async def _expire(self, pod):
        message = "Pod was active on the node longer than the specified deadline"
        await self._stop(pod, self.deadlines, reason="DeadlineExceeded", message=message)

    async def _remove(self, pod):
        await self._stop(pod, self.deletions)
        if self._storage.current(pod):
            self._storage.delete(*self._storage.address(pod), grace=0)

    async def _stop(self, pod, switch, **why):
        await switch.wait()
        self._cancel((pod["metadata"]["uid"], "run"))
        message = f'error killing pod: failed to "KillPodSandbox": {_NO_PLUGIN.format("delete")}'
        await self._until_network_works(pod, "FailedKillPod", message)
        running = {each["name"] for each in pod["status"].get("containerStatuses", ()) if "running" in each["state"]}
        slow = any(each["name"] in running and "trap" not in each["command"][-1] for each in pod["spec"]["containers"])
        await asyncio.sleep(pod["spec"].get("terminationGracePeriodSeconds", 30) if slow else 1)
        if (pod := self._storage.current(pod)) and not is_finished(pod):
            statuses = [_stopped(each) for each in pod["status"].get("containerStatuses", ())]
            ready = new_condition("Ready", "False")
            self._set_status(pod, phase="Failed", containerStatuses=statuses, conditions=[ready], **why)

    def _set_state(self, pod, name, state, **fields):
        if (pod := self._storage.current(pod)) is None:
            return
        fields |= {"state": state, "ready": "running" in state}
        statuses = [each | fields if each["name"] == name else each for each in pod["status"]["containerStatuses"]]
        if statuses != pod["status"]["containerStatuses"]:
            phase = _phase(statuses, pod["spec"].get("restartPolicy", "Always"))
            ready = new_condition("Ready", str(all(each["ready"] for each in statuses)))
            self._set_status(pod, phase=phase, containerStatuses=statuses, conditions=[ready])

    def _event(self, pod, container, reason, message, type_="Warning"):
        record_event(self._storage, pod, reason, message, container=container, type_=type_)


def _back_off(first, longest):
    return (min(first * 2 ** min(tries, 16), longest) for tries in itertools.count())


def _waiting(reason, message):
    return {"waiting": {"reason": reason, "message": message}}


def _terminated(code, started):
    reason = "Error" if code else "Completed"
    return {"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": stamp()}}


def _stopped(status):
    state = status["state"]
    if "running" in state:
        state = _terminated(143, state["running"]["startedAt"])
    elif "waiting" in state:
        state = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}
    return status | {"state": state, "ready": False}


def _phase(statuses, restart_policy):
    if any("waiting" in each["state"] and "lastState" not in each for each in statuses):
        return "Pending"
    codes = [each["state"].get("terminated", {}).get("exitCode") for each in statuses]
    if None in codes or restart_policy == "Always" or (any(codes) and restart_policy == "OnFailure"):
        return "Running"
    return "Failed" if any(codes) else "Succeeded"
