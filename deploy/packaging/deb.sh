#!/usr/bin/env bash
# Usage: deb.sh BINARY ARCH VERSION NATIVE DIR
# Packs BINARY, which is for ARCH and has Go's VERSION, into a .deb in DIR. NATIVE is a bobbin that runs here.
set -euo pipefail
binary=$(realpath "$1") arch=$2 native=$(realpath -s "$4") out=$(realpath "$5")
# To Go, what follows a hyphen comes before the release. Debian writes that with a tilde.
version=$(sed 's/^v//; s/-/~/; s/-/./g' <<<"$3")
cd "$(dirname "$0")"
umask 022
maintainer=$(git log -1 --format='%cn <%ce>')
SOURCE_DATE_EPOCH=$(git log -1 --format=%ct)
export SOURCE_DATE_EPOCH LC_ALL=C

root=$(mktemp -d)
trap 'rm -r "$root"' EXIT
chmod 755 "$root"
# put MODE PATH makes a file of the package from standard input.
put() { install -D -m "$1" /dev/stdin "$root/$2"; }

put 755 usr/bin/bobbin <"$binary"
put 644 etc/bobbin/yarn-site.xml <../yarn-site.xml
put 644 etc/default/bobbin <default
put 644 etc/needrestart/conf.d/bobbin.conf <needrestart.conf
put 644 usr/lib/sysusers.d/bobbin.conf <sysusers.conf
for unit in ../*.service; do
	sed s,/usr/local/bin/,/usr/bin/, "$unit" | put 644 "usr/lib/systemd/system/${unit##*/}"
done
"$native" completion bash | put 644 usr/share/bash-completion/completions/bobbin
"$native" completion zsh | put 644 usr/share/zsh/vendor-completions/_bobbin
"$native" completion fish | put 644 usr/share/fish/vendor_completions.d/bobbin.fish
gzip -9n <bobbin.1 | put 644 usr/share/man/man1/bobbin.1.gz
put 644 usr/share/lintian/overrides/bobbin <<<'bobbin: statically-linked-binary [usr/bin/bobbin]'

doc=usr/share/doc/bobbin
for page in ../../{README.md,docs/*,deploy/README.md,deploy/alerts.yml}; do
	put 644 "$doc/${page#../../}" <"$page"
done
put 644 $doc/copyright <copyright
ln -s ../../common-licenses/Apache-2.0 "$root/$doc/LICENSE"
./notices.sh | gzip -9n | put 644 $doc/NOTICES.gz
gzip -9n <<EOF | put 644 $doc/changelog.gz
bobbin ($version) unstable; urgency=medium

  * Built from commit $(git rev-parse HEAD).

 -- $maintainer  $(date -uRd "@$SOURCE_DATE_EPOCH")
EOF

for script in postinst prerm postrm; do
	put 755 DEBIAN/$script <$script.sh
done
cd "$root"
find etc -type f -printf '/%p\n' | sort | put 644 DEBIAN/conffiles
find usr -type f | sort | xargs md5sum | put 644 DEBIAN/md5sums
put 644 DEBIAN/control <<EOF
Package: bobbin
Version: $version
Architecture: $arch
Maintainer: $maintainer
Installed-Size: $(find etc usr -type f -printf '%s\n' | awk '{ kib += int(($1 + 1023) / 1024) } END { print kib }')
Depends: systemd-standalone-sysusers | systemd-sysusers
Recommends: ca-certificates
Section: admin
Priority: optional
Description: ResourceManager, node and commands for Hadoop YARN clusters
 Bobbin speaks Hadoop's protocols and reads its settings files, so Spark,
 MapReduce and Flink run on it unchanged. It needs no JVM of its own.
 .
 The package has systemd units for both daemons, and enables neither.
EOF
dpkg-deb --root-owner-group -Zgzip --build . "$out"
