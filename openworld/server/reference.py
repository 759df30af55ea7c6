"""The OpenAPI document, and a page that shows it without a script."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from html import escape
from typing import Any, TypeAlias

import msgspec
from litestar import Litestar
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.routes import HTTPRoute

from openworld.flows.system.identity import product_version
from openworld.schemas.outcome import OutcomeRecord
from openworld.server import gaps, intake, novelty, outcomes, overview, patterns, triage
from openworld.server.access import rights_for
from openworld.server.errors import Problem
from openworld.server.routing import DEPENDENCIES, get, router

Json: TypeAlias = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
DESCRIBED = (overview, gaps, outcomes, novelty, patterns, triage, intake)  # modules, in the page's order


@get("/api/openapi.json", rights=())
def openapi() -> Json:
    return _document()


@get("/api/docs", rights=(), media_type="text/html")
def page() -> str:
    return "\n".join(_page(_document()))


@cache
def _document() -> Json:
    """Describe a twin of the application, since Litestar's own pages would come from a CDN."""
    settings = OpenAPIConfig(
        title="openworld",
        version=product_version(),
        description="Find what your AI agent cannot do, from its outcomes as they happen.",
        use_handler_docstrings=True,
        operation_id_creator=lambda handler, *_: handler.handler_name,
    )
    routes = [router(*DESCRIBED)]
    app = Litestar(routes, dependencies=DEPENDENCIES, openapi_config=settings, logging_config=None)
    document: Json = msgspec.json.decode(msgspec.json.encode(app.openapi_schema.to_schema()))
    _, records = msgspec.json.schema_components([OutcomeRecord, Problem], ref_template=_SCHEMAS + "{name}")
    document["components"]["schemas"] |= records
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    for route in app.routes:
        if isinstance(route, HTTPRoute):
            for method, operation in document["paths"].get(route.path_format, {}).items():
                _complete(operation, method, route.route_handler_map[method.upper()][0])
    return document


def _complete(operation: Json, method: str, handler: HTTPRouteHandler) -> None:
    """Add the rights, our own form of an error, and what a route that reads its body itself declares."""
    rights = rights_for(handler, method)
    operation["security"] = [{"token": [right.value]} for right in rights]
    operation["summary"] = handler.handler_name.replace("_", " ").capitalize()
    responses = operation["responses"]
    responses.pop("400", None)
    problem = {"application/json": {"schema": {"$ref": f"{_SCHEMAS}Problem"}}}
    responses["4XX"] = {"description": "It is refused. After 429, see Retry-After.", "content": problem}
    responses["503"] = {"description": "The store cannot be used. See Retry-After.", "content": problem}
    for status in handler.opt.get("also", ()):
        responses[str(status)] = responses[str(handler.status_code)]
    for name, part in handler.opt.get("openapi", {}).items():
        operation[name] = operation.get(name, {}) | part


def _page(document: Json) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8"><title>openworld API</title>'
    yield '<meta name="viewport" content="width=device-width"><link rel="stylesheet" href="/css/docs.css">'
    yield '<main><h1>openworld API</h1><p><a href="/api/openapi.json">OpenAPI document</a> · '
    yield '<a href="/">Dashboard</a></p>'
    sections = defaultdict[str, list[str]](list)
    for path, item in document["paths"].items():
        for method, operation in item.items():
            sections[operation["tags"][0]] += _operation(operation, method, path)
    for tag, parts in sections.items():
        yield from (f"<h2>{escape(tag)}</h2>", *parts)
    yield "<h2>Types</h2>"
    for name, schema in sorted(document["components"]["schemas"].items()):
        fields = [(field, _type(kind), "") for field, kind in schema.get("properties", {}).items()]
        yield f'<h3 id="{escape(name)}">{escape(name)}</h3>{_table(fields) or _type(schema)}'
    yield "</main></html>"


def _operation(operation: Json, method: str, path: str) -> Iterator[str]:
    yield f"<h3>{method.upper()} {escape(path)}</h3><p>{escape(operation.get('description', ''))}</p>"
    rows = [
        (each["name"], _type(each["schema"]), each.get("description", ""))
        for each in operation.get("parameters", ())
    ]
    answer = operation["responses"][min(operation["responses"])]
    for label, part in (("(body)", operation.get("requestBody", {})), ("(answer)", answer)):
        rows += [
            (label, _type(each.get("schema", {})), media) for media, each in part.get("content", {}).items()
        ]
    rights = " or ".join(each["token"][0] for each in operation["security"])
    yield _table([*rows, ("(right)", rights or "none", "")])


def _table(rows: list[tuple[str, str, str]]) -> str:
    cells = (f"<tr><th>{escape(name)}<td>{kind}<td>{escape(note)}" for name, kind, note in rows)
    return f"<table>{''.join(cells)}</table>" if rows else ""


def _type(schema: Json) -> str:
    if name := escape(schema.get("$ref", "").removeprefix(_SCHEMAS)):
        return f'<a href="#{name}">{name}</a>'
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        return " or ".join(map(_type, choices))
    if values := schema.get("enum") or [schema[key] for key in ("const",) if key in schema]:
        return escape(" | ".join(map(str, values)))
    if isinstance(schema.get("items"), dict):
        return f"list of {_type(schema['items'])}"
    return escape(str(schema.get("format") or schema.get("type", "any")))
