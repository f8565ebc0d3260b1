#!/usr/bin/env bash
# Runs each libFuzzer target of a build folder on a corpus that is kept there: fuzz.sh FOLDER FLAG...
set -euo pipefail
folder=$1
for corpus in "$folder"/corpus/fuzz_{pbf,gpu}; do
    mkdir -p "$corpus"
    PYTHONPATH=tools:tests/reader python3 tests/fuzz/seeds.py "$corpus"
done

for target in "$folder"/tests/fuzz/fuzz_*; do
    [[ -f $target ]] || continue
    corpus=$folder/corpus/${target##*/}
    mkdir -p "$corpus"
    # The runtimes of older sanitizers crash where addresses are widely randomised.
    # The entropic schedule would take most of the time of a target with as many features as the GPU reader.
    if ! UBSAN_OPTIONS=halt_on_error=1 setarch -R "$target" -timeout=20 -entropic=0 -artifact_prefix="$folder/" \
        "${@:2}" "$corpus" 2>"$corpus.log"; then
        tail -60 "$corpus.log"
        exit 1
    fi
    echo "${target##*/}: $(grep DONE "$corpus.log")"
done
