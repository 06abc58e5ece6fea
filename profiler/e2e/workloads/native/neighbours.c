// Native code with habits of its own about signals. Each routine returns 0 if it was not harmed.
#define _GNU_SOURCE
#include <jni.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#define ROUNDS 300000000L

static void spin(void) {
    for (volatile long round = 0; round < ROUNDS; round = round + 1) {
    }
}

static int on_new_thread(void *(*routine)(void *), pthread_attr_t *attributes) {
    pthread_t thread;
    void *result = &thread;
    if (pthread_create(&thread, attributes, routine, NULL) == 0) {
        pthread_join(thread, &result);
    }
    return result != NULL;
}

// As Go's runtime does when it is loaded.
JNIEXPORT jint JNI_OnLoad(JavaVM *vm __attribute__((unused)), void *reserved __attribute__((unused))) {
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL) {
            action.sa_flags |= SA_ONSTACK;
            sigaction(number, &action, NULL);
        }
    }
    return JNI_VERSION_1_6;
}

// Like a goroutine's, the stack has no room for a signal, and other data lies just below it.
static void *run_on_tiny_stack(void *unused) {
    static char for_signals[32 << 10], untouched[64 << 10];
    static struct {
        char data[sizeof untouched], stack[1024];
    } memory;
    ucontext_t outer, inner;
    sigaltstack(&(stack_t){.ss_sp = for_signals, .ss_size = sizeof for_signals}, NULL);
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack};
    inner.uc_link = &outer;
    makecontext(&inner, spin, 0);
    swapcontext(&outer, &inner);
    return memcmp(memory.data, untouched, sizeof untouched) == 0 ? unused : memory.data;
}

JNIEXPORT jint Java_Neighbours_tinyStack(void) {
    return on_new_thread(run_on_tiny_stack, NULL);
}

static void *run_with_signals_blocked(void *unused) {
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGIO);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    spin();
    return unused;
}

JNIEXPORT jint Java_Neighbours_blockSignals(void) {
    return on_new_thread(run_with_signals_blocked, NULL);
}

static void report_crash(int number) {
    _exit(number);
}

#define STACK_BYTES (256 << 10)
static char *unreadable;

// A walk by frame pointers faults on this thread.
static void *run_with_wild_frame_pointer(void *unused) {
#ifdef __x86_64__
    long rounds = ROUNDS;
    __asm__ volatile("xchg %1, %%rbp; 1: dec %0; jnz 1b; xchg %1, %%rbp" : "+c"(rounds), "+d"(unreadable));
#endif
    return unused;
}

// Under libjsig, a handler hears only of the faults that the JVM does not want, so it need not pass any on.
JNIEXPORT jint Java_Neighbours_reportCrashes(void) {
    signal(SIGSEGV, report_crash);
    char *stack = mmap(NULL, 2 * STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, STACK_BYTES, PROT_READ | PROT_WRITE);
    unreadable = stack + STACK_BYTES;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, STACK_BYTES);
    return on_new_thread(run_with_wild_frame_pointer, &attributes);
}
