#!/usr/bin/env bash
# usage: retire.sh drain|kill API PID
# Takes the replica r1, whose process is PID, out of the HAProxy whose runtime API is at API, while it is in the middle of a stream.
set -euo pipefail
how=$1 api=$2 pid=$3

ask() {
  exec 3<>"/dev/tcp/${api%:*}/${api#*:}"
  echo "$1" >&3
  cat <&3
}

# streams counts the connections to r1 whose description matches a pattern.
streams() {
  ask 'show sess all' | awk -v pattern="$1" '/^0x/ { ours = 0 } /server=r1 / { ours = 1 } ours && $0 ~ pattern { n++ } END { print n + 0 }'
}

# Only a replica that stands still is sure to be in mid-stream when it is told to go. Its reply must outlast what it had written.
midstream() { (($(streams 'status=200') > 0)); }
until midstream && kill -STOP "$pid" && sleep 0.2 && midstream; do
  kill -CONT "$pid"
  sleep 0.01
done

ask 'set server fleet/r1 state drain'
if [[ $how == drain ]]; then
  kill -CONT "$pid"
  while (($(streams 'server=r1 ') > 0)); do sleep 0.05; done
  kill -TERM "$pid"
else
  kill -KILL "$pid"
fi
