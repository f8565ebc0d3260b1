#!/usr/bin/env bash
# Runs each libFuzzer target of a build folder on a corpus that is kept there: fuzz.sh FOLDER FLAG...
set -euo pipefail
folder=$1
mkdir -p "$folder/corpus/fuzz_pbf"
PYTHONPATH=tools:tests/reader python3 tests/fuzz/seeds.py "$folder/corpus/fuzz_pbf"

for target in "$folder"/tests/fuzz/fuzz_*; do
    [[ -f $target ]] || continue
    corpus=$folder/corpus/${target##*/}
    mkdir -p "$corpus"
    # The runtimes of older sanitizers crash where addresses are widely randomised.
    if ! UBSAN_OPTIONS=halt_on_error=1 setarch -R "$target" -timeout=20 -artifact_prefix="$folder/" "${@:2}" \
        "$corpus" 2>"$corpus.log"; then
        tail -60 "$corpus.log"
        exit 1
    fi
    echo "${target##*/}: $(grep DONE "$corpus.log")"
done
