# shellcheck shell=sh
cd diffutils
configure --disable-threads
# `cmp` says "byte" outside the C locale, but only if it is built with translations.
edit src/cmp.c 's/^#if defined LC_MESSAGES && ENABLE_NLS/#if 1/'
build lib libdiffutils.a
build src cmp diff diff3
for name in cmp diff diff3; do
    module "src/$name"
done
