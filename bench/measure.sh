#!/bin/sh
# Measures every table of docs/performance.md, or the rows named. Each run's
# report goes to standard error, and the summary to standard output.
# It needs Go, Python 3.11 or later, redis-server, and silero_vad.onnx named by
# CALLENGINE_VOICE_MODEL. PEERS_VENV names the folder of the peers' Python
# packages, which are installed on first use.
set -eu
cd "$(dirname "$0")/.."

venv=${PEERS_VENV:-${XDG_CACHE_HOME:-$HOME/.cache}/callengine/peers}
if ! cmp -s bench/peers/requirements.txt "$venv/requirements.txt"; then
	python3 -m venv "$venv"
	"$venv/bin/pip" install --quiet -r bench/peers/requirements.txt
	cp bench/peers/requirements.txt "$venv/"
fi

work=$(mktemp -d)
redis=
trap '[ -z "$redis" ] || kill "$redis"; rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
go build -o "$work/" ./bench ./bench/peers/bridge

port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
redis-server --bind 127.0.0.1 --port "$port" --save '' --dir "$work" >/dev/null &
redis=$!
until redis-cli -p "$port" ping >/dev/null 2>&1; do
	kill -0 "$redis"
	sleep 0.1
done

"$work/bench" --redis "redis://127.0.0.1:$port" --python "$venv/bin/python" --bridge "$work/bridge" "$@"
