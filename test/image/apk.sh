#!/bin/sh
# Stands in for Alpine's apk. `apk add NAME` unpacks Debian's package of that name, and those that it depends on, from
# PACKAGES/NAME into ROOT, or copies PACKAGES/NAME/program. So the image has a program only if the Containerfile asks for it.
set -eu
: "${PACKAGES:=/mnt/packages}" "${ROOT:=/}"

[ "$1" = add ] || { echo "The stand-in for apk knows only add, not $1." >&2 && exit 1; }
shift
for name; do
  [ "$name" != --no-cache ] || continue
  [ -d "$PACKAGES/$name" ] || { echo "Add $name to the packages in test/image/build.ts." >&2 && exit 1; }
  if [ -f "$PACKAGES/$name/program" ]; then
    install -m 755 "$PACKAGES/$name/program" "$ROOT/usr/bin/$name"
    continue
  fi
  for file in "$PACKAGES/$name"/*.deb; do
    dpkg-deb --fsys-tarfile "$file" |
      tar -x -C "$ROOT" --keep-directory-symlink --skip-old-files --exclude ./usr/share/doc --exclude ./usr/share/locale
  done
  # Where Alpine has it.
  [ "$name" != tini ] || ln -s /usr/bin/tini "$ROOT/sbin/tini"
done
