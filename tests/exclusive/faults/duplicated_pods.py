"""Looks out for a Job that gets a new pod while its last one may still be running."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event

from urllib3.exceptions import HTTPError

from testcluster.api import ApiError

_SECONDS_BETWEEN_LOOKS = 0.5  # well under the grace period, for which a deleted pod goes on running


@contextmanager
def no_duplicated_pods(api, labels):
    """For Jobs that run one pod at a time. It lists their pods, since a watch would not outlast a compaction."""
    selector, over = ",".join(f"{key}={value}" for key, value in labels.items()), Event()
    seen = set()  # the names of the pods that one Job had at one time

    def look():
        while not over.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(ApiError, HTTPError):  # the API server is restarted in every wave
                seen.update(_unfinished_by_job(api.list("Pod", labels=selector)))

    with ThreadPoolExecutor(1) as pool:
        looking = pool.submit(look)
        try:
            yield
        finally:
            over.set()
        looking.result()
    assert {len(names) for names in seen} == {1}, [names for names in seen if len(names) > 1]


def _unfinished_by_job(pods):
    by_job = defaultdict(list)
    for pod in pods:
        if pod["status"]["phase"] not in ("Succeeded", "Failed"):
            by_job[pod["metadata"]["ownerReferences"][0]["uid"]].append(pod["metadata"]["name"])
    return map(tuple, by_job.values())
