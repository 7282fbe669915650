// The run-time half of setjmp. The compiler turns a jump into an exception, which the function
// that called setjmp catches.

#include <setjmp.h>
#include <signal.h>

#include "calls.h"

// The exception's tag is declared in assembly, since C has no way to.
__asm__(".globl __c_longjmp\n.tagtype __c_longjmp i32\n__c_longjmp:\n");

enum { LONGJMP_TAG = 1 };

typedef struct {
    void *frame;
    uint32_t label;
    // What the compiler's handler expects to be thrown.
    struct {
        void *buffer;
        int value;
    } thrown;
} Target;

void __wasm_setjmp(Target *target, uint32_t label, void *frame) {
    target->frame = frame;
    target->label = label;
}

uint32_t __wasm_setjmp_test(const Target *target, const void *frame) {
    return target->frame == frame ? target->label : 0;
}

_Noreturn void __wasm_longjmp(Target *target, int value) {
    target->thrown.buffer = target;
    target->thrown.value = value ?: 1;
    __builtin_wasm_throw(LONGJMP_TAG, &target->thrown);
    __builtin_unreachable();
}

void __save_signal_mask(sigjmp_buf buffer, int with_mask) {
    buffer->__fl = with_mask;
    if (with_mask) {
        SYSCALL(sigprocmask)(SIG_BLOCK, NULL, (uint64_t *)buffer->__ss);
    }
}

void siglongjmp(sigjmp_buf buffer, int value) {
    if (buffer->__fl) {
        SYSCALL(sigprocmask)(SIG_SETMASK, (const uint64_t *)buffer->__ss, NULL);
    }
    __wasm_longjmp((Target *)buffer, value);
}
