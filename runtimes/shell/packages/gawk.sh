# shellcheck shell=sh
cd gawk
configure --disable-extensions --disable-mpfr --disable-pma --without-readline \
    ac_cv_header_sys_personality_h=no ac_cv_func_personality=no
build support libsupport.a
build . gawk
module gawk
