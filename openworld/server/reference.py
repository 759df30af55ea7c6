"""The OpenAPI document, and a page that shows it without a script."""

from collections.abc import Callable, Iterator
from functools import cache
from html import escape
from typing import Any, TypeAlias

import msgspec
from litestar import Litestar, get
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.routes import HTTPRoute

from openworld.flows.system.identity import product_version
from openworld.schemas.outcome import OutcomeRecord
from openworld.server.access import rights_for

Json: TypeAlias = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_PROBLEM = {"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}}
_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
main { max-width: 56rem; margin: auto; padding: 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid GrayText; text-transform: capitalize }
h3 { margin: 2rem 0 0; font: 600 1.05rem ui-monospace, monospace; overflow-wrap: anywhere }
td, th { padding: .15rem 1.5rem .15rem 0; text-align: left; vertical-align: top; overflow-wrap: anywhere }
th { font: 1em ui-monospace, monospace; overflow-wrap: normal }
"""


def reference_routes(build: Callable[[OpenAPIConfig], Litestar]) -> list[HTTPRouteHandler]:
    """`build` makes a twin of the application, since Litestar's own pages would come from a CDN."""

    @cache
    def document() -> Json:
        settings = OpenAPIConfig(
            title="openworld",
            version=product_version(),
            description="Find what your AI agent cannot do, from its outcomes as they happen.",
            use_handler_docstrings=True,
            operation_id_creator=lambda handler, *_: handler.handler_name,
        )
        return _describe(build(settings))

    @get("/api/openapi.json", rights=(), sync_to_thread=True)
    def openapi() -> Json:
        return document()

    @get("/api/docs", rights=(), sync_to_thread=True, media_type="text/html")
    def page() -> str:
        return "\n".join(_page(document()))

    @get("/api/docs.css", rights=(), sync_to_thread=False, media_type="text/css")
    def style() -> str:
        return _STYLE

    return [openapi, page, style]


def _describe(app: Litestar) -> Json:
    document: Json = msgspec.json.decode(msgspec.json.encode(app.openapi_schema.to_schema()))
    _, records = msgspec.json.schema_components([OutcomeRecord], ref_template=_SCHEMAS + "{name}")
    document["components"]["schemas"] |= records | {"Problem": _PROBLEM}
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
    responses["4XX"] = {
        "description": "The request is refused. After 429, see Retry-After.",
        "content": problem,
    }
    responses["503"] = {"description": "The store cannot be used. See Retry-After.", "content": problem}
    for status in handler.opt.get("also", ()):
        responses[str(status)] = responses[str(handler.status_code)]
    for name, part in handler.opt.get("openapi", {}).items():
        operation[name] = operation.get(name, {}) | part


def _page(document: Json) -> Iterator[str]:
    yield '<!doctype html><html lang="en"><meta charset="utf-8"><title>openworld API</title>'
    yield '<meta name="viewport" content="width=device-width"><link rel="stylesheet" href="/api/docs.css">'
    yield '<main><h1>openworld API</h1><p><a href="/api/openapi.json">OpenAPI document</a> · '
    yield '<a href="/">Dashboard</a></p>'
    routes = [
        (each, method, path) for path, item in document["paths"].items() for method, each in item.items()
    ]
    for tag in dict.fromkeys(tag for each, *_ in routes for tag in each.get("tags", ())):
        yield f"<h2>{escape(tag)}</h2>"
        for operation, method, path in routes:
            if tag in operation.get("tags", ()):
                yield from _operation(operation, method, path)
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
