# shellcheck shell=sh
cd coreutils
# `wc -c` would give a file's size modulo 4 GiB.
edit src/wc.c 's/size_t end_pos/off_t end_pos/'
configure --enable-single-binary=symlinks --enable-install-program=arch,hostname \
    --enable-no-install-program=chcon,chroot,pinky,runcon,stdbuf,uptime,users,who \
    --disable-acl --disable-xattr --disable-libcap --disable-threads --without-selinux \
    --without-openssl --without-libgmp
build . src/coreutils
module src/coreutils
