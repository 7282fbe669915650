# shellcheck shell=sh
cd bzip2
wasm-cc -O2 -DBZ_NO_STDIO -c blocksort.c bzlib.c compress.c crctable.c decompress.c huffman.c \
    randtable.c

cd ../zip
program zip -I. -I../bzip2 -DUNIX -DBZIP2_SUPPORT -DHAVE_DIRENT_H -DHAVE_TERMIOS_H \
    -DLARGE_FILE_SUPPORT -DUIDGID_NOT_16BIT -DUNICODE_SUPPORT \
    crc32.c crypt.c deflate.c fileio.c globals.c trees.c ttyio.c unix/unix.c util.c zbz2err.c zip.c \
    zipfile.c zipup.c ../bzip2/*.o

cd ../unzip
while read -r name; do
    awk -f "$RECIPES/apply-patch.awk" "../unzip-patches/patches/$name"
done <../unzip-patches/patches/series
set -- -I. -I../bzip2 -DUNIX -DACORN_FTYPE_NFS -DDATE_FORMAT=DF_YMD -DIZ_HAVE_UXUIDGID \
    -DLARGE_FILE_SUPPORT -DNO_LCHMOD -DNO_WORKING_ISPRINT -DUNICODE_SUPPORT -DUNICODE_WCHAR \
    -DUSE_BZIP2 -DUTF8_MAYBE_NATIVE -DWILD_STOP_AT_DIR
program unzip "$@" crc32.c crypt.c envargs.c explode.c extract.c fileio.c globals.c inflate.c \
    list.c match.c process.c ttyio.c ubz2err.c unix/unix.c unreduce.c unshrink.c unzip.c zipinfo.c \
    ../bzip2/*.o
script unix/zipgrep
