"""A proxy on loopback, which puts faults in front of a real server."""

import contextlib
import http.client
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.paths.append(self.path)
        status = self.server.fault(self.path)
        content = b"a fault"
        if status is None:
            with contextlib.closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers))
                response = upstream.getresponse()
                status = response.status
                content = response.read()
        with contextlib.suppress(ConnectionError):  # the client may have stopped waiting
            self.send_response(status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = relay

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def faulty_proxy(url, fault=lambda path: None):
    """`fault` is given each request's path. It may wait, and may give a status to answer with."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.upstream = urlsplit(url).netloc
        proxy.fault = fault
        proxy.paths = []
        proxy.host = f"127.0.0.1:{proxy.server_port}"
        proxy.url = f"http://{proxy.host}"
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()
