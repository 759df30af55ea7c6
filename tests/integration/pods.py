"""Stands in for a kubelet: runs a pod's container as a local process, from the pod and the Dockerfile.

Nothing is added to the command, the variables or the configuration. Addresses and paths in them are
replaced with local ones, and the secret's values are the test's.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.flows.monitoring.scraping import get, scrape

DOCKERFILE = (Path(__file__).parents[2] / "Dockerfile").read_text()
_IMAGE_VARIABLES = dict(re.findall(r"^ENV (\w+)=(.*)$", DOCKERFILE, re.M))
_ENTRYPOINT = json.loads(re.search(r"^ENTRYPOINT (.*)$", DOCKERFILE, re.M)[1])
_PROBED = ("metrics", "http")  # a job's port, and a server's
_PROGRAMS = {"/opt/openworld/bin": str(Path(sys.executable).parent)}


def localise(text, places):
    """Replace in one pass, since a local path may well begin with /tmp, which is itself a mount."""
    pattern = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
    return re.sub(pattern, lambda found: str(places[found[0]]), text)


def bake_model(folder):
    """Run the Dockerfile's own download. Returns where the image has the model, and where we do."""
    line = re.search(r"^RUN (XDG_CACHE_HOME=(\S+) .*)$", DOCKERFILE.replace("\\\n", ""), re.M)
    places = {line[2]: folder}
    # The line deletes weights, so it must not reach a cache of this machine's.
    variables = {name: value for name, value in os.environ.items() if name not in ("HF_HOME", "HF_HUB_CACHE")}
    command = ["sh", "-c", localise(line[1], places | _PROGRAMS)]
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert done.returncode == 0, done.stderr
    return places


class Pod:
    def __init__(self, pod, folder, *, config_maps, secrets, places, metrics_port):
        """`folder` outlives the pod, as its volume does."""
        [self._container] = pod["spec"]["containers"]
        self._metrics_port = metrics_port
        mounts = {mount["name"]: mount["mountPath"] for mount in self._container["volumeMounts"]}
        [port] = [port["containerPort"] for port in self._container["ports"] if port["name"] in _PROBED]
        places = places | _PROGRAMS | {f"0.0.0.0:{port}": f"127.0.0.1:{metrics_port}"}
        places |= {"--host=0.0.0.0": "--host=127.0.0.1", f"--port={port}": f"--port={metrics_port}"}
        places |= {path: folder / name for name, path in mounts.items()}

        for volume in pod["spec"]["volumes"]:
            files = {}
            if "configMap" in volume:
                data = config_maps[volume["configMap"]["name"]]
                files = {name: localise(text, places) for name, text in data.items()}
            elif "secret" in volume:
                files = secrets[volume["secret"]["secretName"]]
            (folder / volume["name"]).mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                (folder / volume["name"] / name).write_text(text)

        variables = {name: localise(text, places) for name, text in self._variables(pod, config_maps).items()}
        words = self._container.get("command", _ENTRYPOINT) + self._container["args"]
        command = [re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], word) for word in words]
        command = [places.get(word, word) for word in command]
        self._log = folder / "log"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                command, env=variables, cwd=folder, stdout=subprocess.DEVNULL, stderr=log
            )

    def probe(self, kind):
        """Return the status, or None if nothing listens."""
        request = self._container[f"{kind}Probe"]["httpGet"]
        assert request["port"] in _PROBED
        assert self.process.poll() is None, self.log()
        return get(self._metrics_port, request["path"])[0]

    def metrics(self):
        return scrape(self._metrics_port)

    def log(self):
        return self._log.read_text()

    def _variables(self, pod, config_maps):
        variables = {name: text.replace("$PATH", "/usr/bin:/bin") for name, text in _IMAGE_VARIABLES.items()}
        for source in self._container["envFrom"]:
            variables |= config_maps[source["configMapRef"]["name"]]
        labels = {f"metadata.labels['{name}']": value for name, value in pod["metadata"]["labels"].items()}
        for variable in self._container["env"]:
            field = variable.get("valueFrom", {}).get("fieldRef")
            variables[variable["name"]] = labels[field["fieldPath"]] if field else variable["value"]
        return variables
