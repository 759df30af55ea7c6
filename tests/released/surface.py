"""Lists the public names of the openworld that is imported. Run it to record those that its manual shows."""

import dataclasses
import inspect
import json
import re
import sys
import tempfile
import typing
from collections import defaultdict
from functools import cache
from pathlib import Path

import click
import pyarrow.parquet

import openworld
import openworld.client
import openworld.job
from openworld.cli import main
from openworld.schemas.json_schema import json_schemas
from tests.released.deployment import ARCHIVES, READINGS, RELEASES, Deployment, go_on, unpack
from tests.released.scenario import WORDS, Traffic

RECORD = ARCHIVES / RELEASES[-1] / "surface.txt"
# By the first word of an owner, the pages of docs/reference that may show its names.
PAGES = {
    "command": "*",
    "settings": "configuration",
    "python": "client library cli record",
    "route": "api",
    "pages": "api dashboard",
    "json": "cli gaps",
    "export": "cli",
    "webhook": "webhooks",
    "event": "events",
    "outcome": "record",
}


def surface(folder):
    """Return pairs of an owner and one of its names, such as ("command openworld run", "--follow")."""
    deployment = Deployment(folder)
    noted = unpack(folder)
    return {
        *commands(main, "command openworld"),
        *python_names(),
        *routes(deployment),
        *(pair for name, each in json_schemas().items() for pair in schema_fields(name, each, each)),
        *printed_fields(deployment, noted),
    }


def commands(command, owner):
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            yield from ((owner, flag) for flag in [*parameter.opts, *parameter.secondary_opts])
            if parameter.envvar:
                yield owner, f"${parameter.envvar}"
        label = parameter.opts[-1] if isinstance(parameter, click.Option) else "argument"
        yield from ((f"{owner} {label}", str(each)) for each in getattr(parameter.type, "choices", ()))
    for name, subcommand in getattr(command, "commands", {}).items():
        yield owner, name
        yield from commands(subcommand, f"{owner} {name}")


def python_names():
    yield from parameters("python openworld.job.flow", openworld.job.flow)
    for module in (openworld, openworld.client):
        yield from ((f"python {module.__name__}", name) for name in module.__all__ if getattr(module, name))
    for name in openworld.__all__:
        kind, owner = getattr(openworld, name), f"python {name}"
        if dataclasses.is_dataclass(kind):  # a result, which users read and do not make
            yield from ((owner, field.name) for field in dataclasses.fields(kind))
        elif not hasattr(kind, "__struct_fields__"):
            yield from parameters(f"{owner}()", kind)
        for attribute, member in vars(kind).items():
            if not attribute.startswith("_") or attribute in ("__enter__", "__exit__"):
                yield owner, attribute
                if inspect.isfunction(member):
                    yield from parameters(f"{owner}.{attribute}()", member)


def parameters(owner, function):
    """A parameter that moves, or that a caller must newly give, breaks callers as one that goes does."""
    found = inspect.signature(function, eval_str=True).parameters.values()
    for place, each in enumerate(found):
        if each.kind is each.VAR_KEYWORD:  # its keywords are those of a `TypedDict`
            yield from ((owner, name) for name in typing.get_args(each.annotation)[0].__annotations__)
        elif each.kind is each.VAR_POSITIONAL:
            yield owner, f"{place}:*"
        else:
            yield owner, each.name
            if each.kind is not each.KEYWORD_ONLY:
                yield owner, f"{place}:{each.name}"
    named = [each for each in found if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
    yield owner, f"requires({','.join(each.name for each in named if each.default is each.empty)})"


def routes(deployment):
    with deployment.serving() as client:
        document = client.get("/api/openapi.json").json()
        yield from (("pages", path) for path in ("/", "/api/docs") if client.get(path).is_success)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            owner = f"route {method.upper()} {re.sub('{.*?}', '{}', path)}"
            yield owner, "exists"
            for each in operation.get("parameters", ()):
                if each["in"] != "path":
                    yield owner, f"{each['in']}:{each['name']}"
                    yield from schema_fields(f"{owner} {each['name']}", each["schema"], document)
            answers = {status: each for status, each in operation["responses"].items() if status < "3"}
            for label, part in {"body": operation.get("requestBody", {}), **answers}.items():
                for media_type, content in part.get("content", {}).items():
                    yield f"{owner} {label}", media_type
                    yield from schema_fields(f"{owner} {label}", content.get("schema", {}), document)


def schema_fields(owner, schema, document):
    """Fields and their fixed values go by their path, because the name of a type is in no JSON."""
    if not isinstance(schema, dict):
        return
    if reference := schema.get("$ref"):
        schema = document
        for step in reference.split("/")[1:]:
            schema = schema[step]
    for value in [*schema.get("enum", ()), *([schema["const"]] if "const" in schema else [])]:
        yield owner, f"={value}"
    for name, field in schema.get("properties", {}).items():
        yield owner, name
        yield from schema_fields(f"{owner}.{name}", field, document)
    inner = [schema.get("items"), schema.get("additionalProperties")]
    for each in [*inner, *schema.get("oneOf", ()), *schema.get("anyOf", ()), *schema.get("allOf", ())]:
        yield from schema_fields(owner, each, document)


def printed_fields(deployment, noted):
    """The command line has no schema, so its fields are those that it prints for the stored state."""
    gap_id, readings = noted["ids"]["applied"], noted["readings"]
    with_arguments = {
        "gaps show": gap_id,
        "gaps export": gap_id,
        "novelty cluster": readings["novelty clusters"][0]["id"],
        "patterns show": readings["patterns list"][0]["id"],
        "patterns write": "dossiers",
        "search": WORDS["confirmed"],
        "inspect": "log.jsonl",
    }
    for command in (*READINGS, "status", "config", *with_arguments):
        arguments = [with_arguments[command]] if command in with_arguments else []
        owner = "settings" if command == "config" else f"json {command}"
        yield from fields(owner, deployment.read(*command.split(), *arguments))
    for dataset in ("outcomes", "gaps", "events"):
        yield from fields(f"export {dataset} json", deployment.export(dataset))
        header = deployment.do("export", dataset, "--format", "csv").splitlines()[0]
        yield from ((f"export {dataset} csv", name) for name in header.split(","))
        deployment.do("export", dataset, "--output", "rows.parquet")
        columns = pyarrow.parquet.read_schema(deployment.folder / "rows.parquet").names
        yield from ((f"export {dataset} parquet", name) for name in columns)
    go_on(deployment, [*Traffic("new", noted["time"]).failures("resolved", 14), {"text": 7}])
    yield from fields("json run", deployment.summary)
    # The gap in a message is that of `gaps list`, and which parts it has depends on detection.
    yield from (pair for pair in fields("webhook", deployment.messages) if ".gap" not in pair[0])


def fields(owner, value):
    if isinstance(value, list):
        for item in value:
            yield from fields(owner, item)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield owner, name
            yield from fields(f"{owner}.{name}", item)


def in_manual(pairs, docs):
    """Keep a name if its pages show it as code, and also each field that leads to it."""

    @cache
    def shown(kind):
        files = [file for page in PAGES[kind].split() for file in docs.glob(f"reference/{page}.md")]
        code = re.findall(r"(?s)```.*?```|`[^`]*`", "".join(file.read_text() for file in files))
        return set(re.findall(r"-{0,2}\w[\w-]*", " ".join(code)))

    def is_shown(owner, name):
        kind = re.match(r"[a-z]+", owner)[0]
        if name == "exists" or kind == "pages":
            return True
        path = (
            re.sub(r"\(\)|\.schema\.json", "", owner).rpartition(" ")[2].split(".")[1:]
            if kind != "command"
            else []
        )
        word = re.sub(r"^(?:[=$]|\w+:)", "", name)
        return name.startswith("requires(") or shown(kind) >= {word, *path}

    return {pair for pair in pairs if is_shown(*pair)}


def to_text(pairs):
    """Owners with the same names, such as a gap in each route that returns one, share their list."""
    names, owners = defaultdict(list), defaultdict(list)
    for owner, name in sorted(pairs):
        names[owner].append(name)
    for owner, its_names in names.items():
        owners[json.dumps(its_names)].append(owner)
    return "".join("".join(f"{owner}\n" for owner in group) + f"    {key}\n" for key, group in owners.items())


def from_text(text):
    groups = re.findall(r"(?ms)(.*?)^    ([^\n]*)\n", text)
    return {
        (owner, name)
        for owners, names in groups
        for owner in owners.splitlines()
        for name in json.loads(names)
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        RECORD.write_text(to_text(in_manual(surface(Path(name)), Path(sys.argv[1]))))
    print(f"Recorded {Path(openworld.__file__).resolve().parents[1]} in {RECORD}")
