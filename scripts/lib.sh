# shellcheck shell=bash
# What the scripts share. Source it; it does not change the working directory.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
VENV=$ROOT/.venv

BUILD_PACKAGES=(
    binutils libc6-dev meson ninja-build pkg-config help2man
    libuv1-dev libssl-dev libpq-dev libpg-query-dev
    libjansson-dev uthash-dev libmicrohttpd-dev libyaml-dev libidn-dev libunistring-dev
)

# Progress goes to stderr, leaving stdout to the program that a script runs.
say() {
    printf '==> %s\n' "$*" >&2
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" >&2
    return 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

is_installed() {
    [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]
}

# Debian starts a package's services on installing it, unless policy-rc.d forbids that.
# A policy that is already there is the administrator's, and stays.
without_starting_services() (
    policy=/usr/sbin/policy-rc.d
    if [[ ! -e $policy ]]; then
        trap 'as_root rm -f "$policy"' EXIT
        printf '#!/bin/sh\nexit 101\n' | as_root tee "$policy" >/dev/null
        as_root chmod 755 "$policy"
    fi
    "$@"
)

enabled_services() {
    find /etc/systemd/system -path '*.wants/*.service' -printf '%f\n' 2>/dev/null | sort -u || true
}

# Installing also enables a service, which would then start at the next boot.
disable_services_except() {
    local service
    command -v systemctl >/dev/null || return 0
    for service in $(comm -13 <(echo "$1") <(enabled_services)); do
        quietly as_root systemctl disable "$service"
    done
}

apt_get() {
    quietly as_root env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
        apt-get --yes --option DPkg::Lock::Timeout=300 "$@"
}

# need_packages PACKAGE...: installs those that are missing, and starts none of their services.
need_packages() {
    local package services missing=()
    for package; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    say "Installing ${missing[*]}"
    services=$(enabled_services)
    apt_get update
    without_starting_services apt_get install --no-install-recommends "${missing[@]}"
    disable_services_except "$services"
}

# Debian 12 and Ubuntu 24.04 ship promtool inside the server's package.
need_promtool() {
    command -v promtool >/dev/null && return
    apt_get update
    if [[ $(apt-cache policy promtool) == *Candidate:\ [0-9]* ]]; then
        need_packages promtool
    else
        need_packages prometheus
    fi
}

# make_venv DIR REQUIREMENTS: both are absolute. Unlike pip, uv can leave out a dependency.
make_venv() (
    cd "$ROOT" || exit
    "python$(cat .python-version)" -m venv --clear "$1"
    quietly "$1/bin/pip" install uv
    quietly "$1/bin/uv" pip install --python "$1" --compile-bytecode --requirements "$2" \
        --excludes tests/excludes.txt
)

# Makes .venv, and makes it anew when Python's version or the requirements have changed.
need_venv() {
    local wanted
    wanted=$(cat "$ROOT"/.python-version "$ROOT"/tests/{requirements,excludes}.txt)
    [[ $(cat "$VENV/made-from" 2>/dev/null) == "$wanted" ]] && return

    say "Installing dbt and the test tools into .venv"
    make_venv "$VENV" "$ROOT/tests/requirements.txt"
    echo "$wanted" >"$VENV/made-from"
}

# build DIR MESON-ARGS...: DIR is relative to the top of the checkout.
build() {
    local dir=$ROOT/$1 reconfigure=()
    shift
    need_packages "${BUILD_PACKAGES[@]}"

    say "Building ${dir#"$ROOT"/}"
    if [[ $(cat "$dir/setup-args" 2>/dev/null) != "setup $*" ]]; then
        [[ -e $dir/build.ninja ]] && reconfigure=(--wipe)
        quietly meson setup "${reconfigure[@]}" "$@" "$dir" "$ROOT"
        echo "setup $*" >"$dir/setup-args"
    fi
    quietly ninja -C "$dir"
}

build_release() {
    build build/release --buildtype=release -Db_lto=true
}
