"""`medfsl label`: running the page's server on this machine alone."""

import secrets
import socket
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from werkzeug.serving import WSGIRequestHandler, make_server

from fsl.errors import UserError, counted, require_count, require_flag

if TYPE_CHECKING:
    from fsl.app.workspace import Workspace

LOOPBACK = "127.0.0.1"
MAX_PORT = 65535


class _SilentHandler(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """Log no request, as each one holds the token."""


def serve(images: str | Path, *, port: int = 0, browser: bool = True, **keys: Any) -> None:
    """Serve the labelling page until Ctrl-C. The other keys are those of `open_workspace`."""
    require_count("port", port, least=0, most=MAX_PORT)
    require_flag("browser", browser)
    with listen(port) as listener:
        from fsl.app.workspace import open_workspace

        with open_workspace(images, **keys) as workspace, serving(workspace, listener) as address:
            try:
                print(f"Label your images at {address}\nKeep that address private. Ctrl-C stops the page.", flush=True)
                if browser:
                    # A browser that runs in the terminal would not return.
                    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
                workspace.work()
            except KeyboardInterrupt:
                labels = counted(len(workspace.answers.labels), "label")
                print(f"\nStopped, with {labels} in {workspace.folder}. Run the same command to carry on.")


def listen(port: int) -> socket.socket:
    """Take a port on the loopback address, which no other machine can reach. Port 0 means any free one."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError:
        raise UserError(f"port={port} is in use, or not allowed. Choose another, or leave that key out.") from None


@contextmanager
def serving(workspace: "Workspace", listener: socket.socket) -> Iterator[str]:
    """Answer requests in other threads for the length of the block, and yield the page's address."""
    from fsl.app.routes import create_app

    port = listener.getsockname()[1]
    token = secrets.token_urlsafe(32)
    app = create_app(workspace, token, hosts=[f"{LOOPBACK}:{port}", f"localhost:{port}"])
    server = make_server(LOOPBACK, port, app, threaded=True, request_handler=_SilentHandler, fd=listener.fileno())
    thread = threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True)
    thread.start()
    try:
        yield f"http://{LOOPBACK}:{port}/?token={token}"
    finally:
        server.shutdown()
        thread.join()
