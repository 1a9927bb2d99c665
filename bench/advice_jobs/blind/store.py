"""An object store that takes 1.35 MB/s from each connection."""

import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_PUT(self):
        left = int(self.headers["Content-Length"])
        while left and (block := self.rfile.read(min(left, 30_000))):
            left -= len(block)
            time.sleep(len(block) / 1.35e6)
        self.send_response(201)
        self.end_headers()


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
