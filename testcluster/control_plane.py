"""The command lines of etcd and the control plane. File names are relative to the state folder."""

from testcluster.addresses import NODE_IP, SERVICE_RANGE
from testcluster.daemons import Daemons
from testcluster.feature_gates import feature_gates
from testcluster.state import Mode, Settings

_CLIENT_FLAGS = [
    "--kubeconfig=kubeconfig",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=500",
    "--kube-api-burst=1000",
]


def start_etcd(daemons: Daemons, settings: Settings) -> None:
    command = [
        "etcd",
        "--data-dir=etcd",
        f"--listen-client-urls={settings.etcd}",
        f"--advertise-client-urls={settings.etcd}",
        f"--listen-peer-urls=http://127.0.0.1:{settings.etcd_peer_port}",
        f"--quota-backend-bytes={8 * 2**30}",
        "--unsafe-no-fsync",
        "--logger=zap",
    ]
    daemons.start("etcd", command)


def start_api_server(daemons: Daemons, settings: Settings) -> None:
    # Only a real node, which always has a network namespace around it, needs more than loopback.
    reach = ["--bind-address=127.0.0.1", "--endpoint-reconciler-type=none"] if settings.mode is not Mode.REAL else []
    command = [
        "kube-apiserver",
        *reach,
        f"--advertise-address={NODE_IP}",
        f"--secure-port={settings.api_port}",
        f"--etcd-servers={settings.etcd}",
        "--tls-cert-file=serving.crt",
        "--tls-private-key-file=serving.key",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=service-accounts.key",
        "--service-account-signing-key-file=service-accounts.key",
        f"--service-cluster-ip-range={SERVICE_RANGE}",
        "--kubelet-preferred-address-types=InternalIP",
        *(f"--feature-gates={name}=true" for name in feature_gates(settings.version)),
        *settings.api_server_flags,
    ]
    daemons.start("kube-apiserver", command)


def start_controllers(daemons: Daemons, settings: Settings) -> None:
    command = [
        "kube-controller-manager",
        *_CLIENT_FLAGS,
        "--root-ca-file=ca.crt",
        "--service-account-private-key-file=service-accounts.key",
        "--flex-volume-plugin-dir=volume-plugins",
        *settings.controller_manager_flags,
    ]
    daemons.start("kube-controller-manager", command)
    if settings.mode is not Mode.NONE:
        daemons.start("kube-scheduler", ["kube-scheduler", *_CLIENT_FLAGS])
