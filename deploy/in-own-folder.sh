#!/bin/sh
# Usage: in-own-folder VOLUME COMMAND...
# Runs the command with STREAMCRAWL_DIR linked to the first folder VOLUME/worker-N that no other is using.
# Replicas share a volume; this gives each its own state, and lets a new container take over an old one's.
# The link lies outside the volume, so that a health check finds the folder of its own container.
set -eu

volume=$1
shift
slot=0
while :; do
    slot=$((slot + 1))
    # The command inherits descriptor 9, so the lock lasts exactly as long as it does.
    exec 9>>"$volume/worker-$slot.lock"
    flock --nonblock --conflict-exit-code 200 9 && break
    [ $? -eq 200 ]
done

mkdir -p "$volume/worker-$slot"
ln --symbolic --force --no-target-directory "$volume/worker-$slot" "$STREAMCRAWL_DIR"
exec "$@"
