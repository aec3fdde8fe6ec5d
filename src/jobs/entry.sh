#!/bin/sh
# Runs a job's command, which is this script's arguments.
export KEELWAY_RANK=$((KEELWAY_SLICE * KEELWAY_HOSTS + KEELWAY_INDEX))
_child='' _stopped=''
trap '_stopped=1; [ -z "$_child" ] || kill -TERM "$_child" 2>/dev/null' TERM INT

# A command that saves its work on SIGTERM and exits with 0 has still not finished.
_run() {
  [ -z "$_stopped" ] || exit 143
  (exec "$@") &
  _child=$!
  wait "$_child"
  _status=$?
  while kill -0 "$_child" 2>/dev/null; do wait "$_child"; done
  _child=''
  [ -z "$_stopped" ] || exit 143
  return "$_status"
}

# A new node may still be installing it, and NCCL would take the slow network without a word.
_await() {
  _tries=0
  until [ -e "$1" ]; do
    [ $((_tries += 1)) -le 120 ] || { echo "keelway: this node has no $1" >&2 && exit 1; }
    _run sleep 5
  done
}

# The job's own variables go before Google's.
_load_settings() {
  for _name in $KEELWAY_OWN; do eval "_own_$_name=\$$_name"; done
  # shellcheck source=/dev/null
  . "$KEELWAY_NCCL_SETTINGS"
  set +eux
  for _name in $KEELWAY_OWN; do eval "export $_name=\"\$_own_$_name\""; done
}

# A live peer refuses the call, and one that has ended has no address.
_is_a_peer_silent() {
  _rank=0
  while [ "$_rank" -lt "$KEELWAY_NODES" ]; do
    _peer=$KEELWAY_JOB-main-$((_rank / KEELWAY_HOSTS))-$((_rank % KEELWAY_HOSTS)).$KEELWAY_JOB
    # shellcheck disable=SC2016
    timeout 10 bash -c ': >"/dev/tcp/$0/1"' "$_peer" 2>/dev/null
    [ $? != 124 ] || return 0
    _rank=$((_rank + 1))
  done
  return 1
}

if [ -n "$KEELWAY_LIBRARIES" ]; then
  export LD_LIBRARY_PATH="$KEELWAY_LIBRARIES${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
  export PATH="$PATH:/usr/local/nvidia/bin"
fi
[ -z "$KEELWAY_NCCL_PLUGIN" ] || _await "$KEELWAY_NCCL_PLUGIN"
[ -z "$KEELWAY_NCCL_SETTINGS" ] || { _await "$KEELWAY_NCCL_SETTINGS" && _load_settings; }
[ -z "$KEELWAY_ARCHIVE" ] || _run tar -xzf "$KEELWAY_ARCHIVE" || exit

_run "$@"
_code=$?

# A rank also fails when it loses a peer. Kubernetes must see that loss first, or it counts an error.
if [ "$_code" != 0 ] && [ "$KEELWAY_NODES" -gt 1 ]; then
  echo "keelway: the command exited with $_code; waiting a minute, in case a peer was lost" >&2
  _run sleep 60
  _tries=0
  while [ $((_tries += 1)) -le 30 ] && _is_a_peer_silent; do _run sleep 30; done
fi
exit "$_code"
