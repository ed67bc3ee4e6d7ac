#!/usr/bin/env bash
# Boots Debian 12's Linux 6.1 in qemu, with no network, and checks `run` and `attach` there. That kernel has no
# multi-uprobe links, so each probe is a perf event. The emulation is in software, and needs no rights.
#
# usage: tools/old-kernel.sh [CHANWATCH]    The default is build/chanwatch.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
chanwatch=$(realpath -m "${1:-$root/build/chanwatch}")
readonly root chanwatch cache=${XDG_CACHE_HOME:-$HOME/.cache}/chanwatch-dev/kernels

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf 'tools/old-kernel.sh: error: %s\n  help: %s\n' "$1" "$2" >&2
  exit 2
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

install_packages() {
  local package missing=()
  for package in qemu-system-x86 busybox-static cpio; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Sets $kernel. The package is only unpacked: installing it would change how this host boots.
fetch_kernel() {
  local package
  package=$(apt-cache depends linux-image-cloud-amd64 | grep -o 'linux-image-6\.1\.[^ ]*') ||
    fail "apt offers no Linux 6.1" "run this on Debian 12, after apt-get update"
  kernel=$cache/vmlinuz-${package#linux-image-}
  [[ ! -e $kernel ]] || return 0
  say "fetching $package"
  (cd "$work" && apt-get download -qq "$package")
  dpkg-deb --fsys-tarfile "$work/$package"_*.deb | tar -x -C "$work" "./boot/${kernel##*/}"
  mkdir -p "$cache"
  mv "$work/boot/${kernel##*/}" "$kernel"
}

pack_guest() {
  local guest=$work/guest library
  mkdir -p "$guest"/{bin,dev,proc,sys,tmp,etc}
  cp /bin/busybox "$guest/bin/"
  cp "$chanwatch" "$guest/bin/chanwatch"
  for library in $(ldd "$chanwatch" | grep -o '/[^ ]*'); do
    cp --parents --dereference "$library" "$guest"
  done
  CGO_ENABLED=0 go -C "$root/tests/services" build -buildvcs=false -o "$guest/bin/mill" ./mill
  CGO_ENABLED=0 go -C "$root/examples" build -buildvcs=false -o "$guest/bin/haggle" ./protocols/negotiation/plain
  cp "$root/examples/protocols/negotiation/negotiation.scr" "$guest/etc/"
  install -m 755 "$root/tools/old-kernel-init.sh" "$guest/init"
  (cd "$guest" && find . | cpio --quiet --create --format=newc --owner=0:0) >"$work/initrd"
}

[[ -x $chanwatch ]] || fail "there is no program at $chanwatch" "run tools/dev build"
command -v go >/dev/null || fail "there is no go command" "install Go 1.22 or later"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
install_packages
fetch_kernel
pack_guest
say "booting ${kernel##*/}"
timeout --foreground 15m qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 1G -nodefaults -nic none -display none \
  -serial stdio -no-reboot -kernel "$kernel" -initrd "$work/initrd" -append 'console=ttyS0 quiet panic=-1' </dev/null |
  tee "$work/console"
grep -q '^all checks passed' "$work/console" || exit 1
