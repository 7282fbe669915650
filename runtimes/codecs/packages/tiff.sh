# shellcheck shell=sh
# shellcheck source=runtimes/codecs/libjpeg.sh
. "$RECIPES/libjpeg.sh"
top=$PWD
zlib=$top/zlib/src/zlib

cd libtiff/libtiff/libtiff
for header in tif_config tiffconf tiffvers; do
    sed -E '/ (CCITT|O?JPEG|LOGLUV|LZW|PACKBITS|THUNDER|ZIP|SUBIFD|MDI)_SUPPORT/s/cmakedefine/define/
        / (HAVE_(ASSERT_H|FCNTL_H|IEEEFP|SYS_TYPES_H|UNISTD_H)|STRIPCHOP_DEFAULT)/s/cmakedefine/define/
        / (CHECK_JPEG_YCBCR_SUBSAMPLING|DEFAULT_EXTRASAMPLE_AS_ALPHA)/s/cmakedefine/define/
        /^#cmakedefine/d; s/@TIFF_INT([0-9]+)_T@/int\1_t/; s/@TIFF_UINT([0-9]+)_T@/uint\1_t/
        s/@TIFF_SSIZE_T@/int32_t/; s/@SIZEOF_SIZE_T@/4/; s/@TIFF_MAX_DIR_COUNT@/1048576/
        s/@[A-Z0-9_]*@/0/g' "$header.h.cmake.in" >"$header.h"
done
rm -f tif_win32.c
program tiff -DNDEBUG -I. -I"$zlib" -I"$top/libjpeg-turbo/libjpeg-turbo/src" \
    "$RECIPES/programs/codec.c" "$RECIPES/programs/file/file.c" "$RECIPES/programs/tiff.c" \
    tif_*.c "$top/libjpeg.a" "$zlib"/adler32.c "$zlib"/crc32.c "$zlib"/deflate.c "$zlib"/inffast.c "$zlib"/inflate.c \
    "$zlib"/inftrees.c "$zlib"/trees.c "$zlib"/zutil.c

# For tools/lint/run, since some are generated.
mkdir "$OUT/include"
cp ./*.h "$top"/libjpeg-turbo/libjpeg-turbo/src/j*.h "$OUT/include"
