"""A throw-away Kubernetes control plane on loopback. It has no nodes, so its pods stay pending."""

import json
import os
import secrets
import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from tests.flows.monitoring.scraping import free_ports

MANIFESTS = Path(__file__).parents[2] / "k8s"
_CONTROLLERS = "statefulset,serviceaccount,disruption,garbagecollector"


def program(name):
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    found = shutil.which(name, path=cache / "openworld/kubernetes/bin") or shutil.which(name)
    assert found, f"{name} is not installed: run .ci/install-kubernetes"
    return found


def render(folder):
    done = subprocess.run([program("kubectl"), "kustomize", folder], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return list(yaml.safe_load_all(done.stdout))


def eventually(check, explain=lambda: "", seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.2)
    return found


class Kubectl:
    """Talks to this control plane alone, whatever the user's own kubeconfig says."""

    def __init__(self, folder):
        self._options = [f"--kubeconfig={folder}/kubeconfig", f"--cache-dir={folder}/cache", "-n=openworld"]

    def attempt(self, *words, document=None):
        command = [program("kubectl"), *self._options, *words]
        given = json.dumps(document) if document else ""
        return subprocess.run(command, input=given, capture_output=True, text=True, timeout=120)

    def __call__(self, *words, document=None):
        done = self.attempt(*words, document=document)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *words):
        return json.loads(self("get", *words, "--output=json"))


@contextmanager
def control_plane(folder):
    client, peer, port = free_ports(3)
    token, etcd, peers = secrets.token_hex(), f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
    (folder / "tokens").write_text(f"{token},tester,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "key", "2048"], check=True, capture_output=True)
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
    kubectl = Kubectl(folder)

    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))

        def start(name, options):
            command = [program(name), *options.split()]
            process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)

        start(
            "etcd",
            f"--data-dir=etcd --listen-client-urls={etcd} --advertise-client-urls={etcd} "
            f"--listen-peer-urls={peers} --initial-advertise-peer-urls={peers} "
            f"--initial-cluster=default={peers}",
        )
        start(
            "kube-apiserver",
            f"--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 "
            f"--secure-port={port} --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24 "
            "--cert-dir=. --token-auth-file=tokens --authorization-mode=RBAC --service-account-issuer=test "
            "--service-account-key-file=key --service-account-signing-key-file=key "
            "--allow-privileged=true",  # so that only Pod Security can refuse such a pod
        )
        eventually(
            lambda: kubectl.attempt("get", "--raw=/readyz").returncode == 0,
            lambda: (folder / "log").read_text()[-4000:],
        )
        start(
            "kube-controller-manager",
            f"--kubeconfig=kubeconfig --controllers={_CONTROLLERS} --leader-elect=false --secure-port=0",
        )
        yield kubectl
