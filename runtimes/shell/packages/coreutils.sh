# shellcheck shell=sh
cd coreutils
configure --enable-single-binary=symlinks --enable-install-program=arch,hostname \
    --enable-no-install-program=chcon,chroot,pinky,runcon,stdbuf,uptime,users,who \
    --disable-acl --disable-xattr --disable-libcap --disable-threads --without-selinux \
    --without-openssl --without-libgmp
build . src/coreutils
module src/coreutils
