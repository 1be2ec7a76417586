#!/usr/bin/env bash
# Builds the queueing programs that */go.mod pin, into .cache/programs.
set -euo pipefail
cd "$(dirname "$0")"
out="$(cd ../.. && pwd)/.cache/programs"
export CGO_ENABLED=0
mkdir -p "$out"

# The folder here, the program's name, its module, and where that keeps its manifests.
build() {
    [[ "$out/$2" -nt "$1/go.sum" && -d "$out/$1-manifests" ]] && return
    SECONDS=0
    # Inlining and debug data take much of a build, and the tests need neither.
    go build -C "$1" -gcflags "all=-l -dwarf=false" -ldflags "-s -w" -o "$out/$2" tool
    rm -rf "$out/$1-manifests"
    cp -R "$(go list -C "$1" -m -f '{{.Dir}}' "$3")/$4" "$out/$1-manifests"
    chmod -R u+w "$out/$1-manifests"
    touch "$out/$2"
    echo "Built $2 in $SECONDS s" >&2
}

build kueue kueue sigs.k8s.io/kueue config/components
build volcano vc-scheduler volcano.sh/volcano config/crd/volcano/bases
build kai kai-scheduler github.com/kai-scheduler/KAI-scheduler deployments/kai-scheduler/crds
