"""The certificates, keys and kubeconfig of a new cluster."""

import trustme

from testcluster import kubeconfig
from testcluster.addresses import API_SERVICE_IP, NODE_IP
from testcluster.state import Settings, State


def write(state: State, settings: Settings) -> None:
    authority = trustme.CA()
    authority.cert_pem.write_to_path(state.ca)
    serving = authority.issue_cert("127.0.0.1", "localhost", NODE_IP, API_SERVICE_IP, "kubernetes.default.svc")
    serving.cert_chain_pems[0].write_to_path(state.path / "serving.crt")
    serving.private_key_pem.write_to_path(state.path / "serving.key")
    trustme.CA().private_key_pem.write_to_path(state.path / "service-accounts.key")
    (state.path / "tokens.csv").write_text(f"{settings.token},admin,admin,system:masters\n")
    kubeconfig.write(state.kubeconfig, "testcluster", settings.server, {"token": settings.token}, ca=state.ca)
