// Replacing this process, and waiting for its children.

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "calls.h"

// The strings of a list, each with its NUL.
static char *joined(char *const *list, size_t *size) {
    *size = 0;
    for (char *const *item = list; item && *item; item++) {
        *size += strlen(*item) + 1;
    }
    char *text = malloc(*size);
    char *end = text;
    for (char *const *item = list; text && item && *item; item++) {
        end = stpcpy(end, *item) + 1;
    }
    return text;
}

long SYSCALL(execve)(const char *path, char *const *args, char *const *environment) {
    size_t args_size = 0;
    size_t variables_size = 0;
    char *all_args = joined(args, &args_size);
    char *variables = joined(environment, &variables_size);
    const long error = all_args && variables
                           ? from_host(host_exec(path, strlen(path), all_args, args_size, variables,
                                                 variables_size))
                           : -ENOMEM;
    free(all_args);
    free(variables);
    return error;
}

// For `execvp`, which is to give a file with no `#!` line to the shell, and in musl does not.
int __exec_program_or_script(const char *path, char *const *args, char *const *environment) {
    execve(path, args, environment);
    if (errno != ENOEXEC || !args[0]) {
        return -1;
    }
    size_t count = 0;
    while (args[count]) {
        count++;
    }
    const char *with_shell[count + 2];
    with_shell[0] = "/bin/sh";
    with_shell[1] = path;
    memcpy((void *)(with_shell + 2), (const void *)(args + 1), count * sizeof *args);
    return execve(with_shell[0], (char *const *)with_shell, environment);
}

long SYSCALL(waitid)(int kind, int id, siginfo_t *info, int options) {
    if (options & WNOWAIT) {
        return -EINVAL;
    }
    const int group_or_any = kind == P_PGID ? -abs(id) : -1;
    const int64_t ended = host_wait(kind == P_PID ? id : group_or_any, !(options & WNOHANG));
    if (ended < 0) {
        return from_host((int)ended);
    }
    const int status = (int)ended;
    *info = (siginfo_t){.si_signo = SIGCHLD};
    info->si_code = WIFEXITED(status) ? CLD_EXITED : CLD_KILLED;
    info->si_pid = (pid_t)(ended >> 32);
    info->si_uid = USER_ID;
    info->si_status = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
    return 0;
}
