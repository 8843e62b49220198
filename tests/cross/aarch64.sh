#!/usr/bin/env bash
# Cross-compiles into build/aarch64-objects, and mirrors its programs in build/aarch64 as scripts that run them
# under qemu. Debian's arm64 libraries are unpacked into build/, so that the system's own stay as they are.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD/build/aarch64-root
objects=$PWD/build/aarch64-objects

fetch_libraries() {
    local apt=$root/apt
    local options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State::Lists="$apt/lists" -o Dir::State::status="$apt/status" -o Dir::Cache="$apt" -o Debug::NoLocking=1)
    mkdir -p "$apt/lists/partial" "$apt/archives/partial"
    : >"$apt/status"
    apt-get "${options[@]}" update
    apt-get "${options[@]}" install -y --download-only --no-install-recommends libstdc++6 "$@"
    for package in "$apt"/archives/*.deb; do
        dpkg-deb -x "$package" "$root"
    done
    # Links such as libm.so point at absolute paths.
    find "$root" -type l -lname '/*' | while read -r link; do
        ln -sfn "$root$(readlink "$link")" "$link"
    done
    rm -r "$apt"
    echo "$*" >"$root/packages"
}

[ "$(cat "$root/packages" 2>/dev/null)" = "$*" ] || fetch_libraries "$@"

cat >"$root/cross.ini" <<END
[binaries]
c = ['aarch64-linux-gnu-gcc', '--sysroot=$root', '-B$root/usr/lib/aarch64-linux-gnu']
ar = 'aarch64-linux-gnu-ar'
strip = 'aarch64-linux-gnu-strip'
objcopy = 'aarch64-linux-gnu-objcopy'
pkgconfig = 'pkg-config'
exe_wrapper = ['qemu-aarch64', '-L', '$root']
[properties]
sys_root = '$root'
pkg_config_libdir = ['$root/usr/lib/aarch64-linux-gnu/pkgconfig', '$root/usr/share/pkgconfig']
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
[ -f "$objects/build.ninja" ] ||
    meson setup "$objects" --cross-file "$root/cross.ini" -Dwerror=true -Dtests=true -Druby=disabled -Dmpi=disabled
ninja -C "$objects"

(cd "$objects" && find analyzer tests rts/examples -maxdepth 1 -type f -executable) | while read -r program; do
    mkdir -p "build/aarch64/$(dirname "$program")"
    printf '#!/bin/sh\nexec qemu-aarch64 -L "%s" "%s" "$@"\n' "$root" "$objects/$program" >"build/aarch64/$program"
    chmod +x "build/aarch64/$program"
done
