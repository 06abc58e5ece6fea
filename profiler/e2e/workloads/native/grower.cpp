// cflags: -std=c++17
// Leaks native memory in each way that it can be had, beside blocks and mappings that are given back.
#include <dlfcn.h>
#include <jni.h>
#include <malloc.h>
#include <sys/mman.h>

#include <cstring>
#include <new>

#define SITE extern "C" __attribute__((noinline)) void

static constexpr size_t MIB = 1 << 20;

struct Plain {
    char bytes[4096];
};

struct alignas(256) Aligned {
    char bytes[4096];
};

static void *volatile kept;

static char *touch(void *block, size_t size) {
    kept = memset(block, 1, size);
    return static_cast<char *>(kept);
}

static char *map(size_t size, int access) {
    return static_cast<char *>(mmap(nullptr, size, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

// 32 MiB.
SITE leak_objects() {
    for (int i = 0; i < 2048; i++) {
        touch(new Plain, sizeof(Plain));
        touch(new char[4096], 4096);
        touch(new Aligned, sizeof(Aligned));
        touch(new (std::nothrow) Plain, sizeof(Plain));
    }
}

SITE return_objects() {
    for (int i = 0; i < 2048; i++) {
        delete reinterpret_cast<Plain *>(touch(new Plain, 1));
        delete[] touch(new char[4096], 1);
        delete reinterpret_cast<Aligned *>(touch(new Aligned, 1));
    }
}

// 4 MiB.
SITE leak_aligned() {
    for (int i = 0; i < 64; i++) {
        touch(memalign(64, 65536), 65536);
    }
}

// 6 MiB are left of the first mapping, and 8 of the second.
SITE leak_mappings() {
    char *trimmed = touch(map(8 * MIB, PROT_READ | PROT_WRITE), 8 * MIB);
    munmap(trimmed, MIB);
    munmap(trimmed + 4 * MIB, MIB);
    touch(mremap(map(MIB, PROT_READ | PROT_WRITE), MIB, 8 * MIB, MREMAP_MAYMOVE), 8 * MIB);
}

SITE return_mappings() {
    munmap(touch(map(8 * MIB, PROT_READ | PROT_WRITE), 1), 8 * MIB);
    kept = map(256 * MIB, PROT_NONE);
}

extern "C" JNIEXPORT jint JNI_OnLoad(JavaVM *, void *) {
    touch(malloc(MIB), MIB);
    return JNI_VERSION_1_6;
}

// Whether a failed `new` still throws, and `dlsym` still knows who calls it.
extern "C" JNIEXPORT jboolean Java_Grower_grow(JNIEnv *, jclass) {
    leak_objects();
    return_objects();
    leak_aligned();
    leak_mappings();
    return_mappings();
    try {
        volatile size_t too_much = ~size_t{0} / 4;
        kept = new char[too_much];
        return false;
    } catch (const std::bad_alloc &) {
        return dlsym(RTLD_DEFAULT, "leak_objects") == reinterpret_cast<void *>(leak_objects);
    }
}
