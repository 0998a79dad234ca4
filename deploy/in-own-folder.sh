#!/bin/sh
# Runs a command in the first folder worker-N, under the current one, that no other such command is using.
# Replicas share a volume; this gives each its own state, and lets a new container take over an old one's.
set -eu

slot=0
while :; do
    slot=$((slot + 1))
    # The command inherits descriptor 9, so the lock lasts exactly as long as it does.
    exec 9>>"worker-$slot.lock"
    flock --nonblock --conflict-exit-code 200 9 && break
    [ $? -eq 200 ]
done

mkdir -p "worker-$slot"
cd "worker-$slot"
exec "$@"
