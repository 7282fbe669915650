// Clocks, and waiting for them or for descriptors.

#include <errno.h>
#include <stdlib.h>

#include "calls.h"

enum { MAX_WATCHED = 511 };

uint64_t clock_now(int clock) {
    uint64_t time = 0;
    wasi_clock_time_get(clock, 0, &time);
    return time;
}

static int wasi_clock(int clock) {
    switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
        return TIME_REAL;
    case CLOCK_PROCESS_CPUTIME_ID:
    case CLOCK_THREAD_CPUTIME_ID:
        return TIME_PROCESSOR;
    default:
        return TIME_MONOTONIC;
    }
}

static struct timespec as_timespec(uint64_t time) {
    return (struct timespec){.tv_sec = (time_t)(time / NANOSECONDS),
                             .tv_nsec = (long)(time % NANOSECONDS)};
}

// No time at all, and one too far off to count, both mean for ever.
static uint64_t as_nanoseconds(const struct timespec *time) {
    const bool is_endless = !time || (uint64_t)time->tv_sec >= INT64_MAX / NANOSECONDS;
    return is_endless ? INT64_MAX : (uint64_t)time->tv_sec * NANOSECONDS + time->tv_nsec;
}

long SYSCALL(clock_gettime)(int clock, struct timespec *time) {
    *time = as_timespec(clock_now(wasi_clock(clock)));
    return 0;
}

long SYSCALL(clock_nanosleep)(int clock, int flags, const struct timespec *time,
                              struct timespec *left) {
    const Subscription timer = {.source = wasi_clock(clock),
                                .timeout = as_nanoseconds(time),
                                .is_absolute = flags & TIMER_ABSTIME};
    const uint64_t start = clock_now(TIME_MONOTONIC);
    Event event;
    size_t count = 0;
    const long error = from_wasi(wasi_poll_oneoff(&timer, &event, 1, &count));
    if (error && left && !timer.is_absolute) {
        const uint64_t slept = clock_now(TIME_MONOTONIC) - start;
        *left = as_timespec(slept < timer.timeout ? timer.timeout - slept : 0);
    }
    return error;
}

static short readiness(const Event *event) {
    if (event->error) {
        return POLLNVAL;
    }
    if (event->kind == EVENT_WRITE) {
        return event->hung_up ? POLLOUT | POLLERR : POLLOUT;
    }
    return (short)((event->bytes || !event->hung_up ? POLLIN : 0) | (event->hung_up ? POLLHUP : 0));
}

static long poll_once(struct pollfd *list, size_t count, const struct timespec *timeout) {
    Subscription wanted[(2 * count) + 1];
    Event events[(2 * count) + 1];
    size_t length = 0;
    wanted[length++] = (Subscription){.source = TIME_MONOTONIC, .timeout = as_nanoseconds(timeout)};
    for (size_t at = 0; at < count; at++) {
        list[at].revents = 0;
        for (int kind = EVENT_READ; kind <= EVENT_WRITE && list[at].fd >= 0; kind++) {
            if (list[at].events & (kind == EVENT_READ ? POLLIN : POLLOUT)) {
                wanted[length++] = (Subscription){.tag = at, .kind = kind, .source = list[at].fd};
            }
        }
    }
    const int error = wasi_poll_oneoff(wanted, events, length, &length);
    long ready = 0;
    for (size_t at = 0; !error && at < length; at++) {
        if (events[at].kind != EVENT_CLOCK) {
            struct pollfd *item = &list[events[at].tag];
            ready += !item->revents;
            item->revents = (short)(item->revents | readiness(&events[at]));
        }
    }
    return from_wasi(error) ?: ready;
}

long SYSCALL(ppoll)(struct pollfd *list, size_t count, const struct timespec *timeout,
                    const uint64_t *mask) {
    if (count > MAX_WATCHED) {
        return -EINVAL;
    }
    uint64_t before = 0;
    SYSCALL(sigprocmask)(SIG_SETMASK, mask, &before);
    const long result = poll_once(list, count, timeout);
    deliver_signals();
    SYSCALL(sigprocmask)(SIG_SETMASK, &before, NULL);
    return result;
}

static bool keep_if(fd_set *set, int fd, bool is_ready) {
    if (set && !is_ready) {
        FD_CLR(fd, set);
    }
    return set && FD_ISSET(fd, set);
}

long SYSCALL(pselect)(int count, fd_set *reading, fd_set *writing, fd_set *failing,
                      const struct timespec *timeout, const uint64_t *const *mask) {
    struct pollfd list[FD_SETSIZE];
    size_t length = 0;
    for (int fd = 0; fd < count && fd < FD_SETSIZE; fd++) {
        const int events = (reading && FD_ISSET(fd, reading) ? POLLIN : 0) |
                           (writing && FD_ISSET(fd, writing) ? POLLOUT : 0);
        list[length] = (struct pollfd){.fd = fd, .events = (short)events};
        length += events != 0;
    }
    const long polled = SYSCALL(ppoll)(list, length, timeout, mask ? *mask : NULL);
    if (polled < 0) {
        return polled;
    }
    long ready = 0;
    for (const struct pollfd *item = list; item < list + length; item++) {
        if (item->revents & POLLNVAL) {
            return -EBADF;
        }
        ready += keep_if(reading, item->fd, item->revents & (POLLIN | POLLHUP));
        ready += keep_if(writing, item->fd, item->revents & POLLOUT);
    }
    for (int fd = 0; fd < count && fd < FD_SETSIZE; fd++) {
        keep_if(failing, fd, false);
    }
    return ready;
}
