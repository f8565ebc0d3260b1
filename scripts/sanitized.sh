#!/usr/bin/env bash
# Runs a command in which uninstrumented programs (Python, PostgreSQL) can load code built with ASan and
# UBSan, and fails if any process reported. Those programs free little at exit, so only the programs that
# have a file in asan/ are checked for leaks.
set -euo pipefail
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
# Servers run as another user.
chmod 1777 "$folder"
cp "$(dirname "$0")"/asan/*.options "$folder"

# ASan deadlocks if it starts inside the constructor of libp11-kit, which libpq loads. This starts it earlier.
cc -shared -fPIC -Wl,-z,initfirst -o "$folder/first.so" -x c - <<<'
    void __asan_init(void);
    __attribute__((constructor)) static void start(void) { __asan_init(); }'

# Short stacks and a small quarantine keep the servers' many forks cheap.
asan=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=8:quarantine_size_mb=16
status=0
# ASan finds the C++ runtime's throw only if that is loaded from the start.
LD_PRELOAD="$(cc -print-file-name=libasan.so) $folder/first.so libstdc++.so.6" \
    ASAN_OPTIONS="$asan:log_path=$folder/report:include_if_exists=$folder/%b.options" \
    UBSAN_OPTIONS="halt_on_error=1:print_stacktrace=1:log_path=$folder/report" \
    "$@" || status=$?

if grep -lsE 'ERROR|runtime error' "$folder"/report.* | xargs -r cat | grep ''; then
    status=1
fi
exit $status
