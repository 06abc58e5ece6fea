// Spins in a known function for a second of CPU time. It says which libc it runs on.
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) void spin_on_musl(void) {
    for (int i = 0; i < 1000000; i++) {
        sink = sink * 31 + 7;
    }
}

int main(void) {
    puts(dlsym(dlopen(NULL, RTLD_NOW), "gnu_get_libc_version") ? "glibc" : "musl");
    while (clock() < CLOCKS_PER_SEC) {
        spin_on_musl();
    }
    return 0;
}
