#!/usr/bin/env bash
# Builds the programs that programs/*/go.mod pin, into .cache/conformance.
# One that cannot be built is reported, and the tests then look for it on PATH.
set -uo pipefail
cd "$(dirname "$0")"
out="$(cd ../.. && pwd)/.cache/conformance"
export CGO_ENABLED=0

for module in programs/*/; do
    name="$(basename "$module")"
    target="$out/$name"
    [[ "$target/built" -nt "$module/go.sum" ]] && continue
    flags="-s -w"
    if [[ "$name" == kubernetes-* ]]; then
        # Without these a program takes itself for v0.0.0, and turns on no feature.
        version="$(go list -C "$module" -m -f '{{.Version}}' k8s.io/kubernetes)"
        for pair in "gitVersion=$version" gitMajor=1 "gitMinor=${name##*.}"; do
            flags+=" -X k8s.io/component-base/version.$pair"
        done
    fi
    SECONDS=0
    # Inlining and debug data take much of a build, and the tests need neither.
    if go build -C "$module" -gcflags "all=-l -dwarf=false" -ldflags "$flags" -o "$target/" tool; then
        [[ "$name" != etcd ]] || mv "$target/server" "$target/etcd"
        [[ "$name" != karpenter ]] || mv "$target/kwok" "$target/karpenter"
        touch "$target/built"
        echo "Built $name in $SECONDS s" >&2
    else
        echo "Could not build $name" >&2
    fi
done

# kwok and Karpenter each need some of the manifests that their module holds.
link_source() {
    local source
    source="$(go list -C "programs/$1" -m -f '{{.Dir}}' "sigs.k8s.io/$1")"
    [[ ! -d "$source" || ! -d "$out/$1" ]] || ln -sfn "$source/$2" "$out/$1/$3"
}
link_source kwok kustomize/stage/fast stage-fast
link_source karpenter . source
