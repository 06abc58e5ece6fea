// Leaks a block of 100,000 bytes, and the second half of a mapping of 2 MiB.
#include <jni.h>
#include <stdlib.h>
#include <sys/mman.h>

void *volatile kept;

__attribute__((noinline)) void hoard(void) {
    kept = malloc(100000);
    kept = mmap(NULL, 2 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (kept == MAP_FAILED || munmap(kept, 1 << 20) != 0) {
        abort();
    }
}

JNIEXPORT jint JNI_OnLoad(JavaVM *vm, void *reserved) {
    (void) vm;
    (void) reserved;
    hoard();
    return JNI_VERSION_1_6;
}
