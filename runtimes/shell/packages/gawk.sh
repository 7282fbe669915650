# shellcheck shell=sh
cd gawk
configure --disable-extensions --disable-mpfr --disable-pma --without-readline \
    ac_cv_header_sys_personality_h=no ac_cv_func_personality=no
printf '#define %s 1\n' DYNAMIC PRINTF_HAS_A_FORMAT PRINTF_HAS_F_FORMAT >>config.h
# It would go on with doubles, and round the numbers that -M was asked for to keep whole.
edit main.c 's/warning(_("-M ignored: /fatal(_("-M cannot be used: /'

mkdir -p "$OUT/root/usr/lib/gawk" "$OUT/root/usr/share/awk"
for name in inplace ordchr readfile time; do
    wasm-cc -O2 -DHAVE_CONFIG_H -DHAVE_GETTIMEOFDAY -DHAVE_NANOSLEEP -I. -Ddl_load="load_$name" \
        -Dplugin_is_GPL_compatible="licence_of_$name" -c "extension/$name.c" -o "extension-$name.o"
    # gawk looks for the file before it loads one.
    : >"$OUT/root/usr/lib/gawk/$name.so"
done
wasm-cc -O2 -c "$RECIPES/programs/gawk_extensions.c" -o extension-loader.o
cp awklib/eg/lib/*.awk "$OUT/root/usr/share/awk"

build support libsupport.a
build . gawk GAWKLIBEXT=so LIBS="$(echo extension-*.o)"
module gawk
