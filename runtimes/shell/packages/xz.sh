# shellcheck shell=sh
cd xz/src
{
    have CHECK_CRC32 CHECK_CRC64 CHECK_SHA256 DECODERS ENCODERS LZIP_DECODER \
        MF_BT2 MF_BT3 MF_BT4 MF_HC3 MF_HC4 \
        CLOCK_GETTIME CLOCK_MONOTONIC FUTIMENS INTTYPES_H LIMITS_H MBRTOWC STDBOOL_H STDINT_H \
        STRING_H STRUCT_STAT_ST_ATIM_TV_NSEC WCWIDTH __BUILTIN_ASSUME_ALIGNED __BUILTIN_BSWAPXX \
        DECL_PROGRAM_INVOCATION_NAME PROGRAM_INVOCATION_NAME
    for filter in ARM ARM64 ARMTHUMB DELTA IA64 LZMA1 LZMA2 POWERPC SPARC X86; do
        have "DECODER_$filter" "ENCODER_$filter"
    done
    cat <<'END'
#define ASSUME_RAM 128
#define NDEBUG 1
#define PACKAGE_BUGREPORT "xz@tukaani.org"
#define PACKAGE_NAME "XZ Utils"
#define PACKAGE_URL "https://tukaani.org/xz/"
#define SIZEOF_SIZE_T 4
#define TUKLIB_FAST_UNALIGNED_ACCESS 1
#define TUKLIB_PHYSMEM_SYSCONF 1
END
} >config.h

# These are other programs, alternatives, and the parts that need threads.
rm liblzma/*/*_tablegen.c liblzma/*/*_small.c liblzma/*/*_mt.c liblzma/common/outqueue.c
for folder in common liblzma/*/; do
    set -- "$@" "-I$folder"
done
program xz -DHAVE_CONFIG_H -I. "$@" xz/*.c common/*.c liblzma/*/*.c

for name in xzdiff xzgrep; do
    edit "scripts/$name.in" 's|@POSIX_SHELL@|/bin/sh|; s/@enable_path_for_scripts@//; s/@xz@/xz/
        s/@PACKAGE_NAME@/XZ Utils/; s/@VERSION@/5.4.1/; s/@PACKAGE_BUGREPORT@/xz@tukaani.org/'
    script "scripts/$name.in" "$name"
done
script scripts/xzdiff.in xzcmp
