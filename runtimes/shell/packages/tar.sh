# shellcheck shell=sh
cd tar
FORCE_UNSAFE_CONFIGURE=1 configure --disable-acl --without-posix-acls --without-selinux \
    --without-xattrs
build gnu libgnu.a
build lib libtar.a
build src tar
module src/tar
