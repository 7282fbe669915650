# shellcheck shell=sh
cd findutils
configure --disable-threads --without-selinux
build gl/lib libgnulib.a
build lib libfind.a
build find find
build xargs xargs
module find/find
module xargs/xargs
