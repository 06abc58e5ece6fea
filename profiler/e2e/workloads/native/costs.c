#include <jni.h>
#include <stdlib.h>
#include <time.h>

static void *volatile block;

JNIEXPORT void JNICALL Java_Costs_allocate(JNIEnv *env, jclass class) {
    (void)env, (void)class;
    block = malloc(100);
    free(block);
}

JNIEXPORT jlong JNICALL Java_Costs_cpuNanos(JNIEnv *env, jclass class) {
    (void)env, (void)class;
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * 1000000000L + used.tv_nsec;
}
