"""The dashboard's files. Any other path outside the API gets its page, which routes in the browser."""

from pathlib import Path
from typing import Any

from litestar import Request, Response

from openworld.server.origin_guard import is_api

FOLDER = Path(__file__).parent / "dashboard"
# Named here, because a system's own table may call a script plain text, which no browser would run.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_ASSETS = {*_MEDIA_TYPES, ".ico", ".png", ".json"}  # browsers ask for some of their own accord


def dashboard_file(request: Request[Any, Any, Any]) -> Response[bytes] | None:
    """A path is looked up among the files that are there, and never joined to the folder."""
    path = request.scope["path"]
    if request.method not in ("GET", "HEAD") or is_api(path):
        return None
    name = path.removeprefix("/") if Path(path).suffix in _ASSETS else "index.html"
    files = (each for each in FOLDER.rglob("*") if each.suffix in _MEDIA_TYPES)
    file = next((each for each in files if str(each.relative_to(FOLDER)) == name), None)
    if file is None:
        return None
    return Response(file.read_bytes(), media_type=_MEDIA_TYPES[file.suffix], status_code=200)
