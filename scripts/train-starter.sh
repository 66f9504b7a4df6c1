#!/bin/sh
# Train the starter LoRA, and put it in the package if it passes the gate.
# Usage: scripts/train-starter.sh CLONES WORK [MINUTES]. CLONES holds OWNER/NAME folders.
# A stopped run goes on where it was, if WORK is the same.
set -eu
target="$(cd "$(dirname "$0")/.." && pwd)/agent/data/starter"
clones="$(cd "$1" && pwd)"
git init -q "$2"
cd "$2"
minutes="${3:-50}"
set --
for name in more-itertools/more-itertools mahmoud/boltons pytoolz/toolz tkem/cachetools \
    pallets/click pallets/werkzeug pallets/flask psf/requests pytest-dev/pytest \
    sphinx-doc/sphinx pydata/xarray mwaskom/seaborn python-attrs/attrs colinhacks/zod spf13/cobra
do
    set -- "$@" "$clones/$name"
done
daft-agent lora use none --model smollm2-1.7b
daft-agent train --model smollm2-1.7b --minutes "$minutes" --json --starter "$@" >result.json
cat result.json
grep -q '"promoted": true' result.json
mkdir -p "$target"
cp "$(python -c 'import json; print(json.load(open("result.json"))["folder"])')"/* "$target"
