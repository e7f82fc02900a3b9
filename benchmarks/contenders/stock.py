"""kubernetes_asyncio's own Watch, with its models, keeping the latest of each pod as an informer would."""

import asyncio

from kubernetes_asyncio import client, config, watch


async def main() -> None:
    await config.load_kube_config(persist_config=False)
    async with client.ApiClient() as connection:
        list_pods = client.CoreV1Api(connection).list_pod_for_all_namespaces
        pods, seen = {}, 0
        async for change in watch.Watch().stream(list_pods, resource_version="0", timeout_seconds=3600):
            pods[change["object"].metadata.uid] = change["object"]
            seen += 1
            if seen % 100 == 0:
                print(seen, flush=True)


asyncio.run(main())
