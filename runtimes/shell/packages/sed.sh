# shellcheck shell=sh
cd sed
configure --disable-acl --disable-threads --without-selinux
build . sed/sed
module sed/sed
