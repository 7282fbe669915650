# shellcheck shell=sh
cd pcre2/src
cp config.h.generic config.h
cp pcre2.h.generic pcre2.h
cp pcre2_chartables.c.dist pcre2_chartables.c
for part in auto_possess chartables compile config context error extuni find_bracket jit_compile \
    maketables match match_data newline ord2utf pattern_info script_run string_utils study tables \
    ucd valid_utf xclass; do
    wasm-cc -O2 -DHAVE_CONFIG_H -DHAVE_MEMMOVE -DPCRE2_CODE_UNIT_WIDTH=8 -DSUPPORT_UNICODE \
        -c "pcre2_$part.c"
done
wasm-ar rcs libpcre2-8.a ./*.o
pcre2=$PWD

cd ../../grep
configure --disable-threads PCRE_CFLAGS="-I$pcre2" PCRE_LIBS="$pcre2/libpcre2-8.a"
# Debian's grep keeps these warnings to itself, and scripts are written to that.
edit src/dfasearch.c 's/DFA_STRAY_BACKSLASH_WARN/0/'
build lib libgreputils.a
build src grep
module src/grep
for name in egrep fgrep rgrep; do
    script "$RECIPES/scripts/$name"
done
