// The one thread's record is at a fixed address: see internal/thread.c.
extern struct __pthread __only_thread;
#define __get_tp() ((uintptr_t)&__only_thread)
#define MC_PC __gregs[0]
