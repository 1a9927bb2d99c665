"""Uploads results, over as many connections as the argument says."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path


def upload(path):
    connection = HTTPConnection("127.0.0.1", int(os.environ["PEER_PORT"]))
    connection.request("PUT", f"/results/{path.name}", path.read_bytes())
    return connection.getresponse().status


with ThreadPoolExecutor(int(sys.argv[1])) as pool:
    print(list(pool.map(upload, sorted(Path("runs").glob("run[0-4].csv")))))
