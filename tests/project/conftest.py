"""The website, built once for the tests that open it."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from filelock import FileLock

from tools.site import build


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def site(tmp_path_factory, worker_id):
    folder = tmp_path_factory.getbasetemp()
    if worker_id != "master":  # the workers of a parallel run share the folder above their own
        folder = folder.parent
    target = folder / "server" / "sub" / "path"
    with FileLock(folder / "site.lock"):
        if not target.exists():
            assert build(target) == 0
    return target


@pytest.fixture(scope="module")
def served(site):
    """The site's address on a server of its own, under a sub-path."""
    handler = partial(Quiet, directory=site.parents[1])
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/sub/path"
        server.shutdown()


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        yield context.new_page()
