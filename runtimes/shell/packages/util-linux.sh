# shellcheck shell=sh
cd util-linux
{
    have BYTESWAP_H DECL_DIRFD DIRFD ENDIAN_H ERR ERRX ERR_H FSYNC LANGINFO_H LOCALE_H LOFF_T \
        MEMPCPY NANOSLEEP OPENAT OPEN_MEMSTREAM PROGRAM_INVOCATION_SHORT_NAME STDIO_EXT_H STRNDUP \
        STRNLEN SYS_IOCTL_H SYS_PARAM_H SYS_SYSMACROS_H SYS_TTYDEFAULTS_H TIMEGM USLEEP WARN WARNX \
        WIDECHAR __FPENDING
    cat <<'END'
#define LIBSMARTCOLS_VERSION "2.38.1"
#define PACKAGE_STRING "util-linux 2.38.1"
END
} >config.h
sed 's/@LIBSMARTCOLS_VERSION@/2.38.1/' libsmartcols/src/libsmartcols.h.in >include/libsmartcols.h
set -- -include config.h -Iinclude
wasm-cc -O2 -D_GNU_SOURCE "$@" -c libsmartcols/src/*.c lib/buffer.c lib/color-names.c lib/colors.c \
    lib/jsonwrt.c lib/mbsalign.c lib/strutils.c lib/strv.c lib/ttyutils.c
wasm-ar rcs libcommon.a ./*.o

# Files may be larger than a 32-bit word can count.
edit text-utils/hexdump-display.c 's/fseek(/fseeko(/'
edit text-utils/hexdump.h 's/ssize_t length;/off_t length;/'

program column "$@" text-utils/column.c libcommon.a
program getopt "$@" misc-utils/getopt.c libcommon.a
program hexdump "$@" text-utils/hexdump*.c libcommon.a
program rev "$@" text-utils/rev.c
program setsid "$@" sys-utils/setsid.c
