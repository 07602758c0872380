import hashlib
import http.server
import threading

import pytest

from labelnoise.datasets.downloads import Remote


class Site(http.server.ThreadingHTTPServer):
    """Serves files on loopback, and breaks off its first `drops` answers halfway."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.requests, self.drops = {}, 0, 0
        self.open = threading.Event()
        self.open.set()

    def publish(self, name, content):
        self.files[f"/{name}"] = content
        url = f"http://127.0.0.1:{self.server_port}/{name}"
        return Remote(url, hashlib.md5(content).hexdigest())


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site, content = self.server, self.server.files.get(self.path)
        site.requests += 1
        site.open.wait(30)
        if content is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        return self.wfile.write(content[: len(content) // (1 + (site.requests <= site.drops))])

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
