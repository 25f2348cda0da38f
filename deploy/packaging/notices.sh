#!/usr/bin/env bash
# Prints the licences of what is linked into the binary, most of which must travel with it.
set -euo pipefail
shopt -s nullglob nocaseglob
cd "$(dirname "$0")/../.."
export LC_ALL=C

echo "Bobbin's binary includes these modules, and Go's standard library, whose terms are those of golang.org/x/sys."
format='{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}'
GOOS=linux go list -deps -f "$format" ./cmd/bobbin | sort -u | while read -r module version dir; do
	terms=("$dir"/{licen[cs]e,copying,notice}*)
	((${#terms[@]})) || {
		echo "$module has no licence file" >&2
		exit 1
	}
	printf '\n======== %s %s\n\n' "$module" "$version"
	cat "${terms[@]}"
done
