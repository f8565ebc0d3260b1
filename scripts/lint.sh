#!/usr/bin/env bash
# Checks the named files, or all of them: lint.sh check|format [FILE...]
# clang-tidy takes its flags from the trees that were built in $BUILD.
set -euo pipefail
cd "$(dirname "$0")/.."
mode=$1
shift
build=${BUILD:-build}

sources=$(find "${@:-.}" \( -path './build*' -o -path "./$build" -o -name '.?*' \) -prune -o -type f -printf '%p\n' |
    sed 's|^\./||' | sort)
matching() { grep -E "$1" <<<"$sources" || true; }
c_family='\.(c|h|cpp|cu|cuh)$'
python='\.pyi?$'

if [[ $mode == format ]]; then
    matching "$c_family" | xargs -r clang-format -i
    matching "$python" | xargs -r ruff check --quiet --select I --fix
    matching "$python" | xargs -r ruff format --quiet
    exit
fi

with_build_folder() {
    sed -E "s#^src/(postgres|geom)/#$(realpath -m "$build/extension/../..") &#; t; s#^#$build #"
}

status=0
matching "$c_family" | xargs -r clang-format --dry-run --Werror || status=1
matching "$python" | xargs -r ruff format --check || status=1
matching "$python" | xargs -r ruff check --quiet || status=1
[[ -z $(matching "$python" | grep -v '^tests/') ]] || mypy || status=1
tidy() {
    xargs -r -L1 -P"$(nproc)" clang-tidy --quiet --extra-arg=-fno-caret-diagnostics \
        --extra-arg=-Wno-unknown-warning-option "$@" -p
}
# The analyzer's default number of paths per function would take a quarter of the time of all tests.
matching '\.c$' | with_build_folder | tidy --extra-arg={-Xclang,-analyzer-config,-Xclang,max-nodes=30000} || status=1
# The kernels are checked as the emulation compiles them. A deep analysis of C++ would take minutes.
{ matching '^(src|tests)/.*\.cpp$'; matching '\.cu$' | sed 's|.*|tests/gpu/emulated_device.cpp|'; } | sort -u |
    with_build_folder | tidy --extra-arg={-Xclang,-analyzer-config,-Xclang,mode=shallow} || status=1
exit $status
