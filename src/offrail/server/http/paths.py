"""Ids with a slash in them, such as a run named "suite/case-1".

Litestar routes on the decoded path, where %2F has become a separator. So such a slash is hidden from the router, and
put back in the path's parameters afterwards.
"""

from urllib.parse import unquote

from litestar.types import ASGIApp, Receive, Scope, Send

_HIDDEN_SLASH = "\uffff"  # Unicode reserves it for a program's own use


def hide_slashes(app: ASGIApp) -> ASGIApp:
    """Goes around the application."""

    async def hidden(scope: Scope, receive: Receive, send: Send) -> None:
        raw_path = scope.get("raw_path") or b""
        if b"%2f" in raw_path.lower():
            segments = raw_path.partition(b"?")[0].split(b"/")
            scope["path"] = "/".join(unquote(segment).replace("/", _HIDDEN_SLASH) for segment in segments)
        await app(scope, receive, send)

    return hidden


def restore_slashes(app: ASGIApp) -> ASGIApp:
    """A middleware, as those run after routing."""

    async def restored(scope: Scope, receive: Receive, send: Send) -> None:
        scope["path_params"] = {
            name: value.replace(_HIDDEN_SLASH, "/") if isinstance(value, str) else value
            for name, value in scope["path_params"].items()
        }
        await app(scope, receive, send)

    return restored
