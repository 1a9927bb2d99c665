"""A web server with a slow archive, a fast mirror of it, and a slow service for annotations."""

import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        blocks, size = (1, 200) if self.path.startswith("/genes") else (100, 1 << 16)
        self.send_response(200)
        self.send_header("Content-Length", str(blocks * size))
        self.end_headers()
        for _ in range(blocks):
            time.sleep(0 if self.path == "/mirror" else 0.02)
            self.wfile.write(bytes(size))


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
