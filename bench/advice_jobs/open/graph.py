"""Usage: graph.py collect|no-collect. Builds many small containers, and none is garbage."""

import gc
import json
import sys

if sys.argv[1] == "no-collect":
    gc.disable()
page = json.dumps([[[1], [2], []]] * 10_000)
pages = [json.loads(page) for _ in range(90)]
print(len(pages))
