// cflags: -fomit-frame-pointer -fno-optimize-sibling-calls -ldl
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <jni.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))

static volatile unsigned long sink;
static int interruptions;
static long burnt_micros;

static long thread_micros() {
    timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000 + used.tv_nsec / 1000;
}

namespace calls {

// The array makes a frame that only unwind tables describe.
SEPARATE void burn(int rounds) {
    volatile char padding[200] = {1};
    for (int i = 0; i < rounds; i++) {
        sink = sink * 31 + padding[0];
    }
}

SEPARATE void middle(int rounds) {
    burn(rounds);
}

SEPARATE void *short_life(void *) {
    long start = thread_micros();
    middle(300000);
    burnt_micros += thread_micros() - start;
    return nullptr;
}

SEPARATE void read_zeros() {
    static char buffer[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    sink = sink + read(zeros, buffer, sizeof buffer);
    close(zeros);
}

SEPARATE void touch_pages() {
    const long page = sysconf(_SC_PAGESIZE);
    char *pages = (char *)mmap(nullptr, 100 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 100; i++) {
        ((volatile char *)pages)[i * page] = 1;
    }
    munmap(pages, 100 * page);
}

// Neither call is restarted after a signal. Their short waits make the thread start one very often.
SEPARATE void block_briefly() {
    timespec pause = {0, 200000};
    interruptions += poll(nullptr, 0, 1) != 0;
    interruptions += nanosleep(&pause, nullptr) != 0;
    burn(50000);
}

SEPARATE void run_plugins(char *paths) {
    for (char *path; (path = strsep(&paths, ":")) != nullptr;) {
        void *plugin = dlopen(path, RTLD_NOW);
        ((void (*)(void))dlsym(plugin, "enter"))();
        dlclose(plugin);
    }
}

// Allocates with only 6 KiB left above the JVM's four guard pages.
SEPARATE void allocate_near_guard() {
    void *volatile block = malloc(1);
    free(block);
    pthread_attr_t attributes;
    void *end;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &end, &size);
    pthread_attr_destroy(&attributes);
    char *lowest = (char *)end + 4 * sysconf(_SC_PAGESIZE) + 6 * 1024;
    *(volatile char *)alloca((char *)__builtin_frame_address(0) - lowest) = 0;
    block = malloc(1);
    free(block);
}

}  // namespace calls

extern "C" JNIEXPORT SEPARATE void counted_call() {
    sink = sink + 1;
}

extern "C" JNIEXPORT void JNICALL Java_NativeCalls_run(JNIEnv *env, jclass caller, jstring name, jstring text) {
    const char *routine = env->GetStringUTFChars(name, nullptr);
    char *argument = (char *)env->GetStringUTFChars(text, nullptr);
    auto is = [&](const char *wanted) { return strcmp(routine, wanted) == 0; };
    if (is("burn")) {
        calls::middle(1000000);
    } else if (is("callback")) {
        env->CallStaticVoidMethod(caller, env->GetStaticMethodID(caller, "callback", "()V"));
    } else if (is("threads")) {
        pthread_t thread;
        pthread_create(&thread, nullptr, calls::short_life, nullptr);
        pthread_join(thread, nullptr);
    } else if (is("read")) {
        calls::read_zeros();
    } else if (is("pages")) {
        calls::touch_pages();
    } else if (is("block")) {
        calls::block_briefly();
    } else if (is("guard")) {
        calls::allocate_near_guard();
    } else if (is("plugins")) {
        calls::run_plugins(argument);
    } else if (is("count")) {
        for (int i = 0; i < 100; i++) {
            counted_call();
            sink = sink + getppid();
            void *volatile block = malloc(300);
            sink = sink + write(-1, block, 70);
            free(block);
        }
    }
    env->ReleaseStringUTFChars(text, argument);
    env->ReleaseStringUTFChars(name, routine);
}

extern "C" JNIEXPORT jint JNICALL Java_NativeCalls_interruptions(JNIEnv *, jclass) {
    return interruptions;
}

extern "C" JNIEXPORT jlong JNICALL Java_NativeCalls_burntMicros(JNIEnv *, jclass) {
    return burnt_micros;
}
