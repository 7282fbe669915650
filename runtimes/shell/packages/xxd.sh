# shellcheck shell=sh
# Its offsets are `long`, which here would stop at 2 GiB.
edit vim/src/xxd/xxd.c 's/long /long long /g; s/long)/long long)/g; s/ULONG_MAX/ULLONG_MAX/
    s/strtol(/strtoll(/; s/strtoul(/strtoull(/; s/fseek(/fseeko(/; s/ftell(/ftello(/; s/%08l/%08ll/g'
program xxd -DUNIX vim/src/xxd/xxd.c
