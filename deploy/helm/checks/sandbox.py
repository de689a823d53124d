"""Runs a script again in namespaces of its own, where a Kubernetes node can neither reach nor disturb this machine.

The network namespace has no route out. When the script ends, the kernel ends every process, mount and link with it.
"""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from control_plane import require, run, until

FOLDER_VARIABLE = "WARDROOM_SANDBOX"
CGROUPS = Path("/sys/fs/cgroup")
# The kubelet would set these for the whole machine, so it is shown files that already have its values.
KERNEL_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def save_images(image: str, folder: Path) -> None:
    """Saves `image` under two tags, to upgrade between, and as the idle process that holds a pod's namespaces."""
    tags = [f"{folder.name}:{tag}" for tag in ("1", "2", "pause")]
    try:
        run("docker", "tag", image, tags[0])
        run("docker", "tag", image, tags[1])
        run("docker", "build", "--tag", tags[2], "-", stdin=f'FROM {tags[0]}\nENTRYPOINT ["sleep", "infinity"]\n')
        run("docker", "save", "--output", folder / "images.tar", *tags)
    finally:
        subprocess.run(["docker", "rmi", *tags], capture_output=True, check=False)


def cgroups(name: str) -> list[Path]:
    is_unified = (CGROUPS / "cgroup.controllers").exists()
    return [CGROUPS / name] if is_unified else list({it.resolve() / name for it in CGROUPS.iterdir()})


def run_inside(image: str) -> int:
    with tempfile.TemporaryDirectory() as parent:
        # Its name is also that of the images and of the pods' cgroup.
        folder = Path(parent, f"wardroom-live-{os.getpid()}")
        folder.mkdir()
        save_images(image, folder)
        unshare = ["unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
        try:
            for group in cgroups(folder.name):
                group.mkdir()
            env = os.environ | {FOLDER_VARIABLE: str(folder)}
            # The shell is process 1, and reaps what containerd's shims leave.
            init = ["bash", "-c", '"$@"; exit', "init"]
            return subprocess.run([*unshare, *init, sys.executable, *sys.argv], env=env, check=False).returncode
        finally:
            remove_cgroups(folder.name)


def remove_cgroups(name: str) -> None:
    def are_gone() -> bool:
        for group in cgroups(name):
            for path, _, _ in os.walk(group, topdown=False):
                os.rmdir(path)
        return True

    until("the pods' cgroups are empty", are_gone)


def enter(image: str) -> Path:
    """Returns only inside the namespaces, with a scratch folder that holds `images.tar`."""
    if FOLDER_VARIABLE not in os.environ:
        require("docker", "unshare", "mount", "ip")
        if os.geteuid():
            raise SystemExit("a kubelet needs root")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        raise SystemExit(run_inside(image))
    folder = Path(os.environ[FOLDER_VARIABLE])
    for fixed in ("/run", "/var/lib", "/var/log"):
        run("mount", "--types", "tmpfs", "tmpfs", fixed)
    for setting, value in KERNEL_SETTINGS.items():
        stand_in = folder / Path(setting).name
        stand_in.write_text(f"{value}\n")
        run("mount", "--bind", stand_in, f"/proc/sys/{setting}")
    run("ip", "link", "set", "lo", "up")
    return folder
