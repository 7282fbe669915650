# shellcheck shell=sh
cd diffutils
configure --disable-threads
# Both word things differently outside the C locale, and musl's C.UTF-8 has only an LC_CTYPE.
edit src/cmp.c 's/define hard_locale_LC_MESSAGES 0/define hard_locale_LC_MESSAGES hard_locale (LC_CTYPE)/'
edit src/diff.c 's/hard_locale (LC_TIME)/hard_locale (LC_CTYPE)/'
build lib libdiffutils.a
build src cmp diff diff3
for name in cmp diff diff3; do
    module "src/$name"
done
