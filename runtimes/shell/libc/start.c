// Where a program starts.

#include <stdlib.h>

#include "host.h"

enum { CANNOT_RUN = 126 };

// The compiler names `main` by its parameters.
__attribute__((weak)) int __main_argc_argv(int count, char **args);
__attribute__((weak)) int __main_void(void);

void __start_libc(char **environment, char *program);
void __wasm_call_ctors(void);

// One block, with the text after the pointers to it.
static char **new_list(size_t count, size_t size) {
    char **list = (char **)malloc(((count + 1) * sizeof *list) + size);
    if (!list) {
        wasi_proc_exit(CANNOT_RUN);
    }
    list[count] = NULL;
    return list;
}

__attribute__((export_name("_start"))) void _start(void) {
    size_t count = 0;
    size_t size = 0;
    wasi_environ_sizes_get(&count, &size);
    char **environment = new_list(count, size);
    wasi_environ_get(environment, (char *)(environment + count + 1));
    wasi_args_sizes_get(&count, &size);
    char **args = new_list(count, size);
    wasi_args_get(args, (char *)(args + count + 1));

    __start_libc(environment, count ? args[0] : "");
    __wasm_call_ctors();
    exit(__main_argc_argv ? __main_argc_argv((int)count, args) : __main_void());
}
