#!/bin/bash
# Usage: download.sh archive|mirror
exec curl --silent --fail --noproxy '*' -o reference.bin "http://127.0.0.1:$PEER_PORT/$1"
