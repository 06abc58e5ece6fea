// cflags: -fno-builtin -ldl
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define Java_Unloading_redefine Java_Chaos_redefine
#include "redefine.c"

JNIEXPORT jlong JNICALL Java_Chaos_forkAndAllocate(JNIEnv *env, jclass caller) {
    (void)env, (void)caller;
    usleep(200000);
    pid_t child = fork();
    if (child == 0) {
        for (int i = 0; i < 1000; i++) {
            free(malloc(1000));
        }
        _exit(9);
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

JNIEXPORT jlong JNICALL Java_Chaos_loadAndUnload(JNIEnv *env, jclass caller, jstring library) {
    (void)caller;
    const char *path = (*env)->GetStringUTFChars(env, library, NULL);
    void *handle = dlopen(path, RTLD_LAZY);
    (*env)->ReleaseStringUTFChars(env, library, path);
    long result = ((long (*)(void))dlsym(handle, "visit"))();
    dlclose(handle);
    return result;
}
