# shellcheck shell=sh
cd patch
# This `configure` is too old to know musl, and would guess that little of it works.
configure --host=m32r-unknown-linux-gnu --disable-xattr
build lib libpatch.a
build src patch
module src/patch
