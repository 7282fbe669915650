# shellcheck shell=sh
cd sed
configure --disable-acl --disable-threads --without-selinux
# A line number past 32 bits would wrap around to some other line.
edit sed/compile.c 's/num = num \* 10 + ch/num = num >= INT_MAX \/ 10 ? INT_MAX - 9 : num * 10; num += ch/'
build . sed/sed
module sed/sed
