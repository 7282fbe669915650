// What start-up must set among musl's own structures.

#include <unistd.h>

#include "libc.h"
#include "pthread_impl.h"

struct pthread __only_thread = {
    .self = &__only_thread,
    .prev = &__only_thread,
    .next = &__only_thread,
    .tid = 1,
    .detach_state = DT_JOINABLE,
    .locale = &libc.global_locale,
    .robust_list.head = &__only_thread.robust_list.head,
};

volatile int __thread_list_lock;

void __start_libc(char **environment, char *program) {
    static size_t no_auxiliary_values[2];
    const char *slash = strrchr(program, '/');
    __environ = environment;
    __progname_full = program;
    __progname = slash ? (char *)slash + 1 : program;
    libc.auxv = no_auxiliary_values;
    libc.page_size = 4096;
}

// `pthread_create` fails before it would use this, since `libc.can_do_threads` is never set.
void *__copy_tls(unsigned char *memory) {
    a_crash();
}

void __unmapself(void *base, size_t size) {
    a_crash();
}
