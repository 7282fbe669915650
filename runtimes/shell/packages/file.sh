# shellcheck shell=sh
cd file/src
{
    have ASCTIME_R ASPRINTF CTIME_R DPRINTF FCNTL_H FORK GETLINE GETOPT_H GETOPT_LONG GMTIME_R \
        INTPTR_T INTTYPES_H LOCALTIME_R MBRTOWC MBSTATE_T MEMMEM MKSTEMP PREAD STDINT_H STRCASESTR \
        STRNDUP STRTOF STRUCT_OPTION STRUCT_STAT_ST_RDEV STRUCT_TM_TM_GMTOFF STRUCT_TM_TM_ZONE \
        SYS_IOCTL_H SYS_PARAM_H SYS_STAT_H SYS_TIME_H SYS_WAIT_H UINTPTR_T UNISTD_H UTIMES \
        VASPRINTF WCHAR_H WCTYPE_H WCWIDTH
    cat <<'END'
#define BUILTIN_ELF 1
#define ELFCORE 1
#define MAGIC "/usr/share/misc/magic"
#define VERSION "5.44"
END
} >config.h
# This version throws away what an outside decompressor wrote, unless that fills its buffer.
edit compress.c 's/if (CAST(size_t, r) == bytes_max) {/if (r > 0) {/'
sed 's/X\.YY/544/' magic.h.in >magic.h
set -- -DHAVE_CONFIG_H -I. apprentice.c ascmagic.c buffer.c cdf.c cdf_time.c compress.c der.c \
    encoding.c file.c fmtcheck.c fsmagic.c funcs.c is_csv.c is_json.c is_tar.c magic.c print.c \
    readcdf.c readelf.c softmagic.c
program file -DHAVE_FREELOCALE -DHAVE_NEWLOCALE -DHAVE_STRLCAT -DHAVE_STRLCPY -DHAVE_SYS_SYSMACROS_H \
    -DHAVE_USELOCALE "$@"

# The compiled database has one layout on every little-endian machine.
case $(uname) in
Linux) host-cc -D_GNU_SOURCE -DHAVE_SYS_SYSMACROS_H "$@" strlcat.c strlcpy.c -o host-file ;;
*) host-cc -DHAVE_STRLCAT -DHAVE_STRLCPY "$@" -o host-file ;;
esac
cp -R ../magic/Magdir magic
cp ../magic/Header ../magic/Localstuff magic
./host-file -C -m magic
mkdir "$OUT/root/usr/share/misc"
cp magic.mgc "$OUT/root/usr/share/misc"
