"""kubernetes_asyncio's own Watch, with its models, keeping the latest of each pod as an informer would."""

import asyncio
import itertools

from kubernetes_asyncio import client, config, watch


async def main() -> None:
    await config.load_kube_config(persist_config=False)
    async with client.ApiClient() as connection:
        list_pods = client.CoreV1Api(connection).list_pod_for_all_namespaces
        pods: dict[str, client.V1Pod] = {}
        seen = itertools.count(1)

        def keep(pod: client.V1Pod) -> None:
            pods[pod.metadata.uid] = pod
            if (count := next(seen)) % 100 == 0:
                print(count, flush=True)

        token = ""
        while True:
            page = await list_pods(limit=500, _continue=token)
            for pod in page.items:
                keep(pod)
            if not (token := page.metadata._continue):
                break
        async for change in watch.Watch().stream(list_pods, resource_version=page.metadata.resource_version):
            keep(change["object"])


asyncio.run(main())
