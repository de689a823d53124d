"""A whole Kubernetes on one node: controllers, a scheduler, a kubelet, containerd, kube-proxy, CoreDNS and disks.

It must run inside the sandbox.
"""

import json
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from control_plane import SERVICE_RANGE, Kube, control_plane, daemon, require, run, until

NODE = "node"
NODE_ADDRESS = "10.244.0.1"
POD_RANGE = "10.244.0.0/24"
BRIDGE = "pods"
CNI_PLUGINS = Path("/usr/lib/cni")
CONTAINERS = Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io")
# Each is used once, so a new claim always gets an empty disk.
DISKS = 40


def write_json(file: Path, content: dict[str, Any]) -> Path:
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(content))
    return file


def make_network(folder: Path) -> None:
    socket.sethostname(NODE)
    run("ip", "link", "add", BRIDGE, "address", "02:00:00:00:00:01", "type", "bridge")
    run("ip", "address", "add", f"{NODE_ADDRESS}/24", "dev", BRIDGE)
    run("ip", "link", "set", BRIDGE, "up")
    run("ip", "route", "add", SERVICE_RANGE, "dev", BRIDGE)
    addresses = {"type": "host-local", "subnet": POD_RANGE, "routes": [{"dst": SERVICE_RANGE}]}
    bridge = {"type": "bridge", "bridge": BRIDGE, "isGateway": True, "hairpinMode": True, "ipam": addresses}
    write_json(folder / "cni/pods.conflist", {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]})


@contextmanager
def containerd(folder: Path) -> Iterator[str]:
    address, config = "/run/containerd/containerd.sock", folder / "containerd.toml"
    config.write_text(f"""
        version = 2
        root = "{folder}/containerd"
        disabled_plugins = ["io.containerd.internal.v1.opt"]
        [plugins."io.containerd.grpc.v1.cri"]
        sandbox_image = "{folder.name}:pause"
        disable_apparmor = true
        # Lowering a score takes CAP_SYS_RESOURCE, which root often lacks inside another sandbox.
        restrict_oom_score_adj = true
        cni = {{bin_dir = "{CNI_PLUGINS}", conf_dir = "{folder}/cni"}}
    """)
    with daemon(folder, "containerd", f"--config={config}"):
        until("containerd listens", Path(address).exists)
        run("ctr", "--address", address, "--namespace=k8s.io", "images", "import", folder / "images.tar")
        yield f"unix://{address}"


def kubelet_flags(folder: Path, runtime: str) -> list[str]:
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": runtime,
        "address": NODE_ADDRESS,
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupDriver": "cgroupfs",
        "cgroupRoot": f"/{folder.name}",
        "clusterDNS": [NODE_ADDRESS],
        "clusterDomain": "cluster.local",
        "resolvConf": "",
        "evictionHard": {"memory.available": "100Mi"},
        "imageGCHighThresholdPercent": 100,
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "protectKernelDefaults": True,
    }
    return [f"--config={write_json(folder / 'kubelet.json', config)}", f"--node-ip={NODE_ADDRESS}"]


def corefile(folder: Path, kube: Kube) -> Path:
    """It forwards nothing."""
    file = folder / "Corefile"
    file.write_text(f""".:53 {{
        bind {NODE_ADDRESS}
        kubernetes cluster.local {{
            kubeconfig {kube.config} check
        }}
        cache 30
    }}""")
    return file


def disk(folder: Path, number: int) -> dict[str, Any]:
    path = folder / "disks" / str(number)
    path.mkdir(parents=True)
    here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}]}
    spec = {
        "capacity": {"storage": "10Gi"},
        "accessModes": ["ReadWriteOnce"],
        "local": {"path": str(path)},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}},
    }
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": f"disk-{number}"}, "spec": spec}


@contextmanager
def one_node(folder: Path) -> Iterator[Kube]:
    require("kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "coredns")
    require("containerd", "ctr", "runc", "nft", str(CNI_PLUGINS / "bridge"))
    make_network(folder)
    with ExitStack() as stack:
        kube = stack.enter_context(control_plane(folder, "--kubelet-preferred-address-types=InternalIP"))
        runtime = stack.enter_context(containerd(folder))
        admin, alone = f"--kubeconfig={kube.config}", ["--leader-elect=false", "--secure-port=0"]
        # The limits of connection tracking belong to the whole machine.
        proxy = ["--proxy-mode=nftables", "--conntrack-max-per-core=0", "--oom-score-adj=0"]
        programs = {
            "kube-controller-manager": [admin, *alone, f"--flex-volume-plugin-dir={folder}/plugins"],
            "kube-scheduler": [admin, *alone],
            "kubelet": [admin, *kubelet_flags(folder, runtime), f"--volume-plugin-dir={folder}/plugins"],
            "kube-proxy": [admin, *proxy],
            "coredns": [f"-conf={corefile(folder, kube)}"],
        }
        for program, flags in programs.items():
            stack.enter_context(daemon(folder, program, *flags))
        kube.apply(*(disk(folder, number) for number in range(DISKS)))
        until("the node is ready", lambda: kube.kubectl("wait", "--for=condition=Ready", f"node/{NODE}"))
        yield kube
