"""Servers for the faults that a real API server will not produce on demand."""

import base64
import json
import select
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from support.builders import node


@contextmanager
def serving(handler, tls=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.handle_error = lambda *_: None
    server.requests, server.faults, server.released = [], {}, threading.Event()
    server.url = f"http://127.0.0.1:{server.server_port}"
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.released.set()
        server.shutdown()
        server.server_close()


class Quiet(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def answer(self, status, body, **headers):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(data)


class ApiStub(Quiet):
    """Three pages of one node each. `faults` lists, by page or path, what happens first."""

    def do_GET(self):
        url = urlsplit(self.path)
        page = int(parse_qs(url.query).get("continue", ["0"])[0])
        key = page if url.path.endswith("/nodes") else url.path
        self.server.requests.append((key, self.headers))
        if self.server.faults.get(key):
            self.server.faults[key].pop(0)(self)
        elif key == page:
            moment = sum(seen == 0 for seen, _ in self.server.requests)
            item = node(f"node-{page}-seen-{moment}")
            self.answer(
                200, {"items": [item], "metadata": {"continue": f"{page + 1}" * (page < 2)}}
            )
        else:
            self.answer(404, {})


def status(code, message="", **headers):
    return lambda handler: handler.answer(code, {"message": message}, **headers)


def cut(handler):
    handler.answer(200, {"items": []}, **{"Content-Length": 9999})
    handler.close_connection = True


def hang(handler):
    handler.server.released.wait(30)


def drip(handler):
    handler.answer(200, {}, **{"Content-Length": 9999})
    while not handler.server.released.wait(0.05):
        handler.wfile.write(b" ")


class Proxy(Quiet):
    """Tunnels every CONNECT to the loopback port that it names, if the login is right."""

    def do_CONNECT(self):
        self.server.requests.append(self.path)
        if self.headers["Proxy-Authorization"] != f"Basic {base64.b64encode(b'me:p@ss').decode()}":
            self.answer(407, {})
            return
        self.close_connection = True
        port = int(self.path.rpartition(":")[2])
        with socket.create_connection(("127.0.0.1", port)) as upstream, suppress(OSError):
            self.send_response(200)
            self.end_headers()
            other = {self.connection: upstream, upstream: self.connection}
            while ready := select.select(list(other), [], [], 5)[0]:
                if not (data := ready[0].recv(65536)):
                    break
                other[ready[0]].sendall(data)
