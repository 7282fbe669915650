// Signal handlers. The host keeps the mask and what is pending, and itself carries out default
// actions, so killing a process never waits for its code.

#include <errno.h>
#include <string.h>

#include "calls.h"

enum { SIGNAL_COUNT = 65, MICROSECONDS = 1000000 };

static SignalAction actions[SIGNAL_COUNT];
static bool has_handlers;

static uint64_t bit(int signal) {
    return 1ULL << (signal - 1);
}

long SYSCALL(sigaction)(int signal, const SignalAction *action, SignalAction *old) {
    int wanted = KEEP;
    if (action) {
        const int otherwise = action->handler == SIG_IGN ? ACTION_IGNORE : ACTION_CATCH;
        wanted = action->handler == SIG_DFL ? ACTION_DEFAULT : otherwise;
    }
    const long before = from_host(host_signal_action(signal, wanted));
    if (before < 0) {
        return before;
    }
    SignalAction previous = actions[signal];
    // A signal may have been ignored since before this program started.
    previous.handler = before == ACTION_IGNORE ? SIG_IGN : previous.handler;
    if (action) {
        actions[signal] = *action;
        has_handlers |= wanted == ACTION_CATCH;
    }
    if (old) {
        *old = previous;
    }
    return 0;
}

long SYSCALL(sigprocmask)(int how, const uint64_t *set, uint64_t *old) {
    const uint64_t given = set ? *set : 0;
    const uint64_t others = set && how == SIG_SETMASK ? ~given : 0;
    const uint64_t before =
        how == SIG_UNBLOCK ? host_signal_mask(0, given) : host_signal_mask(given, others);
    if (old) {
        *old = before;
    }
    return 0;
}

static void run_handler(int signal, SignalAction action) {
    uint64_t blocked = action.flags & SA_NODEFER ? 0 : bit(signal);
    blocked |= (uint64_t)action.mask[1] << 32 | action.mask[0];
    const uint64_t before = host_signal_mask(blocked, 0);
    if (action.flags & SA_RESETHAND) {
        SYSCALL(sigaction)(signal, &(SignalAction){.handler = SIG_DFL}, NULL);
    }
    if (action.flags & SA_SIGINFO) {
        void (*with_info)(int, siginfo_t *, void *) = NULL;
        memcpy((void *)&with_info, (const void *)&action.handler, sizeof with_info);
        with_info(signal, &(siginfo_t){.si_signo = signal}, NULL);
    } else {
        action.handler(signal);
    }
    host_signal_mask(before, ~before);
}

bool deliver_signals(void) {
    bool restart = true;
    for (int signal = 0; has_handlers && (signal = host_take_signal()) > 0;) {
        restart &= (actions[signal].flags & SA_RESTART) != 0;
        run_handler(signal, actions[signal]);
    }
    return restart;
}

// Each of the two settings is an interval and then a first delay, in seconds and microseconds.
long SYSCALL(setitimer)(int which, const long *setting, long *old) {
    if (which != 0 || (setting && (setting[0] || setting[1]))) {
        return -EINVAL;
    }
    const int64_t delay = setting ? ((int64_t)setting[2] * MICROSECONDS + setting[3]) * 1000 : KEEP;
    const int64_t left = host_set_alarm(delay) / 1000;
    if (old) {
        old[0] = old[1] = 0;
        old[2] = (long)(left / MICROSECONDS);
        old[3] = (long)(left % MICROSECONDS);
    }
    return 0;
}
