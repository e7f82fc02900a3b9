"""Process 1 of a cluster: starts its programs, then keeps them until its standard input closes."""

import os
import signal
import sys
import threading
import time
from functools import partial
from pathlib import Path

from testcluster import control_plane, credentials, linux, node
from testcluster.addresses import NODE_NAME
from testcluster.api import Api
from testcluster.console import HarnessError
from testcluster.daemons import Daemons
from testcluster.node_layout import real_nodes
from testcluster.state import Isolation, Mode, Settings, State
from testcluster.waiting import WaitTimeoutError


def start(state: State, settings: Settings, daemons: Daemons) -> None:
    if settings.isolation is not Isolation.LOOPBACK:
        linux.raise_loopback()
    credentials.write(state, settings)
    api = Api(settings.server, settings.token, state.ca)
    if settings.mode is Mode.REAL:
        node.prepare_namespaces(state, settings)
    control_plane.start_etcd(daemons, settings)
    control_plane.start_api_server(daemons, settings)
    layouts = real_nodes(state, settings)
    runtimes = [node.start_runtime(daemons, layout) for layout in layouts]
    daemons.wait_for("the API server", api.ready)
    control_plane.start_controllers(daemons, settings)
    for layout, runtime in zip(layouts, runtimes, strict=True):
        node.start_kubelet(daemons, settings, layout, runtime)
    if settings.mode is Mode.REPLAYED:
        daemons.start("replayed-node", [sys.executable, "-m", "testcluster.replay.node", str(state.path)])
        daemons.wait_for("the node", partial(node.schedulable, api, NODE_NAME, []))
    for layout in layouts:
        daemons.wait_for(f"node {layout.name}", partial(node.schedulable, api, layout.name, layout.taints))
    daemons.wait_for("the default ServiceAccount", lambda: api.find("ServiceAccount", "default", "default"))
    draft = state.ready.with_suffix(".new")
    draft.write_text(linux.network_namespace())
    draft.rename(state.ready)


def keep(state: State, settings: Settings, daemons: Daemons) -> None:
    while True:
        daemons.check()
        daemons.reap_orphans()
        hold, held = state.hold_api_server.exists(), state.api_server_held.exists()
        if hold and not held:
            daemons.kill("kube-apiserver")
            state.api_server_held.touch()
        elif held and not hold:
            control_plane.start_api_server(daemons, settings)
            state.api_server_held.unlink()
        time.sleep(0.1)


def stop_when_input_closes() -> None:
    os.read(0, 1)
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def main(state: State) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    threading.Thread(target=stop_when_input_closes, daemon=True).start()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(Path.cwd()), os.environ.get("PYTHONPATH")]))
    settings, daemons = state.settings(), Daemons(state)
    try:
        start(state, settings, daemons)
        keep(state, settings, daemons)
    except (HarnessError, WaitTimeoutError) as error:
        sys.exit(str(error))
    finally:
        daemons.kill_all()


if __name__ == "__main__":
    main(State(Path(sys.argv[1])))
