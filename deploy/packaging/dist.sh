#!/usr/bin/env bash
# Fills dist/ for each OS/ARCH that is given. The same commit and the same tools give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/../.."
export LC_ALL=C CGO_ENABLED=0 GOAMD64=v1 GOARM64=v8.0 GOFLAGS=-mod=readonly GOWORK=off

build() {
	GOOS=${1%/*} GOARCH=${1#*/} go build -trimpath -buildvcs=true -ldflags='-s -w' -o "$2" ./cmd/bobbin
}

git rev-parse --verify --quiet HEAD >/dev/null || {
	echo "make dist needs a git clone, since the version comes from the commit" >&2
	exit 1
}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
native=$scratch/bobbin
build "$(go env GOHOSTOS)/$(go env GOHOSTARCH)" "$native"
version=$(go version -m "$native" | awk '$1 == "mod" { print $3 }')

rm -rf dist
mkdir dist
for target; do
	binary=dist/bobbin-${target/\//-}
	build "$target" "$binary"
	if [[ $target == linux/* ]]; then
		deploy/packaging/deb.sh "$binary" "${target#*/}" "$version" "$native" dist
	fi
done
cp LICENSE dist
deploy/packaging/notices.sh >dist/NOTICES
cd dist
files=(*)
sha256sum -- "${files[@]}" | tee SHA256SUMS
