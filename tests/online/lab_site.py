"""A small web site: linked pages of many sizes, a download, a health check and a login form."""

import random
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGES = 400


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith("/download"):
            self.answer(200, bytes(5_000_000))
        elif self.path == "/health":
            self.answer(200, b"ok")
        else:
            rng = random.Random(self.path)
            links = "".join(f'<a href="/page{rng.randrange(PAGES)}.html">x</a>' for _ in range(20))
            self.answer(200, (links + "text " * rng.randrange(4000)).encode())

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(401, b"wrong name or password")

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


ThreadingHTTPServer.request_queue_size = 512
ThreadingHTTPServer((sys.argv[1], 80), Site).serve_forever()
