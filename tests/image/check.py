"""What a user does with the image, from inside it. `make image` runs this."""

import json
import os
import pkgutil
import subprocess
from importlib import import_module
from pathlib import Path
from urllib.request import Request, urlopen

import openworld
from openworld.flows.embedding import choose_pipeline
from openworld.schemas.config import EmbeddingConfig

SAMPLE = "/mnt/examples/outcomes.jsonl"


def read(*words):
    return json.loads(subprocess.check_output(["openworld", *words, "--json"]))


def check_the_container():
    assert (os.getuid(), os.getgid()) == (10001, 10001)
    for folder in ("/", "/opt/openworld", "/var/tmp", Path.home()):
        assert not os.access(folder, os.W_OK), f"{folder} is not read-only"


def check_that_nothing_needed_was_left_out():
    for module in pkgutil.walk_packages(openworld.__path__, "openworld."):
        if not module.name.endswith(("__main__", "migrations.env")):  # these act when they are imported
            import_module(module.name)
    for library in ("chardet", "faiss", "pyarrow.csv", "pyarrow.dataset"):  # some are imported only on use
        import_module(library)


def check_the_commands():
    count = read("run", SAMPLE)["accepted"]
    assert count == len(Path(SAMPLE).read_text().splitlines())
    assert read("run", SAMPLE)["skipped"] == count
    assert read("status")["embedding"]["digest"] == choose_pipeline(EmbeddingConfig(), None).digest
    assert read("gaps", "list")
    subprocess.run(["openworld", "export", "outcomes", "--output", "outcomes.parquet"], check=True)
    assert read("inspect", "outcomes.parquet")


def check_the_multilingual_model():
    Path("zh.jsonl").write_text(
        "".join(json.dumps({"text": f"请取消我明天{hour}点的闹钟"}) + "\n" for hour in "五六七八九十")
    )
    assert read("run", "zh.jsonl", "--state", "zh")["accepted"] == 6
    assert "multilingual" in read("status", "--state", "zh")["contexts"][0]["model"]
    assert (
        choose_pipeline(EmbeddingConfig(model="/opt/model"), None).digest
        == read("status")["embedding"]["digest"]
    )


def check_the_server():
    with subprocess.Popen(["openworld", "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            assert b"<html" in urlopen(url, timeout=60).read()
            assert json.load(urlopen(f"{url}/api/openapi.json", timeout=60))["paths"]
            question = Request(f"{url}/api/advice", b'{"text": "Get this contract signed"}')
            question.add_header("Content-Type", "application/json")
            assert json.load(urlopen(question, timeout=60))
        finally:
            server.terminate()


if __name__ == "__main__":
    os.chdir("/tmp")
    os.environ["OPENWORLD_STATE"] = "state"
    for check in (
        check_the_container,
        check_that_nothing_needed_was_left_out,
        check_the_commands,
        check_the_multilingual_model,
        check_the_server,
    ):
        check()
        print("passed:", check.__name__, flush=True)
