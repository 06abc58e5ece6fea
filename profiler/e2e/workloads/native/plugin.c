// cflags: -fno-optimize-sibling-calls -Wl,--build-id
// Tests also build this under other names for the function, to load at the same address.
#ifndef WORK
#define WORK plugin_work
#endif

static volatile unsigned long sink;

__attribute__((noinline)) static void WORK(void) {
    for (int i = 0; i < 150000000; i++) {
        sink = sink * 31 + 1;
    }
}

void enter(void) {
    WORK();
}
