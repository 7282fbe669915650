# shellcheck shell=sh
cd gzip
configure
build lib libgzip.a
build . gzip
module gzip
for name in gunzip zcat zcmp zdiff zegrep zfgrep zforce zgrep; do
    sed "s/@GREP@/grep/g; s/@VERSION@/1.12/g" "$name.in" >"$name"
    script "$name"
done
