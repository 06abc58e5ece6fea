// An agent that makes the JVM look like one with an unknown layout: it renames a field in VMStructs.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <jni.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *field, void *reserved) {
    (void)vm;
    (void)reserved;
    char *entry = *(char **)dlsym(RTLD_DEFAULT, "gHotSpotVMStructs");
    uint64_t stride = *(uint64_t *)dlsym(RTLD_DEFAULT, "gHotSpotVMStructEntryArrayStride");
    uint64_t offset = *(uint64_t *)dlsym(RTLD_DEFAULT, "gHotSpotVMStructEntryFieldNameOffset");
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    for (const char **name; *(name = (const char **)(entry + offset)) != NULL; entry += stride) {
        if (strcmp(*name, field) == 0) {
            mprotect((void *)((uintptr_t)name & -page), page, PROT_READ | PROT_WRITE);
            *name = "_hidden";
        }
    }
    return 0;
}
