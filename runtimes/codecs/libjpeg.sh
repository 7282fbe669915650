# shellcheck shell=sh
# Builds libjpeg.a, for 8-bit samples only, and leaves its headers in libjpeg-turbo/libjpeg-turbo/src.
(
    cd libjpeg-turbo/libjpeg-turbo/src
    for header in jconfig jconfigint jversion; do
        sed '/_ARITH_CODING_SUPPORTED/s/cmakedefine/define/; /HAVE_BUILTIN_CTZL/s/cmakedefine/define/
            /^#cmakedefine/d; s/@JPEG_LIB_VERSION@/62/; s/@VERSION@/3.1.0/; s/@SIZE_T@/4/
            s/@LIBJPEG_TURBO_VERSION_NUMBER@/3001000/; s/@INLINE@/inline __attribute__((always_inline))/
            s/@[A-Z_]*@//' "$header.h.in" >"$header.h"
    done
    # The rest are other programs, and parts that these include.
    for source in j*.c; do
        case $source in
        *ext.c | *565.c | *-tj.c | jcstest.c | jpegtran.c | jstdhuff.c) ;;
        *) set -- "$@" "$source" ;;
        esac
    done
    # Each part that is built once for every precision names its deeper twins, which nothing reaches.
    grep -oh 'j1[26]init_[a-z0-9_]*' jpegint.h | sort -u |
        sed 's/.*/#define &(...) __builtin_trap()/' >deeper.h
    cat deeper.h >>jpegint.h
    wasm-cc -O2 -DNO_GETENV -c "$@"
    wasm-ar rc ../../../libjpeg.a ./*.o
)
