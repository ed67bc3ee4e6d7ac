#!/bin/busybox sh
# shellcheck shell=dash
# Process 1 of the machine that tools/old-kernel.sh boots.
[ $$ = 1 ] || { echo "run tools/old-kernel.sh instead" >&2 && exit 2; }
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
cd /tmp || exit

# Under emulation, even a small proof takes longer than the default allows.
readonly patient=--max-pause=10s

# expect WHAT COMMAND... gives the command a minute or so to succeed, and otherwise ends the run.
expect() {
  local what="$1"
  shift
  for _ in $(seq 300); do
    if "$@" 2>/dev/null; then
      echo "ok   $what"
      return
    fi
    sleep 0.2
  done
  echo "FAIL $what"
  tail -n 40 log output json
  poweroff -f
}

proven() { grep "\"kind\":\"$1\"" json | grep -q '"certainty":"proven"'; }

code_in_memory() {
  local range
  range=$(awk '$2 == "r-xp" { print $1; exit }' "/proc/$1/maps")
  dd if="/proc/$1/mem" bs=4096 skip=$((0x${range%-*} / 4096)) count=$(((0x${range#*-} - 0x${range%-*}) / 4096)) \
    2>/dev/null | md5sum
}

is_unprobed() { [ "$(code_in_memory "$target")" = "$original" ]; }
is_probed() { ! is_unprobed; }

begin() {
  rm -f orders json log output
  mkfifo orders
}

find_both_faults() {
  printf 'flood 1000\nfault\nhang\n' >&3
  expect "$1: a send on a closed channel is seen" proven send-on-closed
  expect "$1: a deadlock is proven" proven partial-deadlock
}

check_summary() {
  wait "$watcher"
  expect "$1: the exit status is $2" [ $? = "$2" ]
  expect "$1: probes gave events, $(grep -o '"events":[0-9]*' json)" grep -q '"events":[1-9]' json
  expect "$1: there is no other finding" grep -q '"findings":2[,}]' json
}

check_run() {
  begin
  chanwatch run $patient --json json -- mill <orders >output 2>log &
  watcher=$!
  exec 3>orders
  find_both_faults run
  exec 3>&-
  check_summary run 66
}

attach_to_a_new_mill() {
  begin
  mill <orders >output &
  target=$!
  exec 3>orders
  expect "$1: the target starts" grep -q ready output
  original=$(code_in_memory $target)
  chanwatch attach $target $patient --json json >log 2>&1 3>&- &
  watcher=$!
  expect "$1: chanwatch starts" grep -q 'watching process' log
  expect "$1: the target is probed" is_probed
}

check_target_unharmed() {
  expect "$1: no probe is left" is_unprobed
  echo work >&3
  expect "$1: the target works on" grep -q 'done: work' output
  exec 3>&-
  wait "$target"
  expect "$1: the target ends well" [ $? = 0 ]
}

check_attach() {
  attach_to_a_new_mill attach
  find_both_faults attach
  kill -TERM "$watcher"
  check_summary attach 1
  check_target_unharmed attach
}

check_protocol() {
  begin
  chanwatch run $patient --json json --protocol /etc/negotiation.scr --role Buyer=main.buyer --role Seller=main.seller \
    -- haggle >output 2>log
  expect "protocol: a session completes" grep -q '"completed":1,"running":0,"violated":0,"unknown":0' json
}

# Removing a perf event takes long, so these kills find chanwatch at it.
check_kills() {
  for delay in 0.05 0.2 0.5; do
    attach_to_a_new_mill "killed $delay s into detaching"
    kill -TERM "$watcher"
    sleep $delay
    kill -KILL "$watcher" 2>/dev/null
    wait "$watcher"
    check_target_unharmed "killed $delay s into detaching"
  done
}

echo
uname -srv
chanwatch doctor
check_run
check_attach
check_protocol
check_kills
echo "all checks passed"
poweroff -f
