// cflags: -fno-builtin
// A library that is loaded only for a moment, and uses all that Pyrite hooks meanwhile.
#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile long sum;

static void *work(void *unused) {
    for (int i = 0; i < 1000; i++) {
        long *block = realloc(calloc(4, sizeof(long)), 4000);
        pthread_mutex_lock(&mutex);
        sum += i + block[3];
        pthread_mutex_unlock(&mutex);
        free(block);
    }
    return unused;
}

__attribute__((constructor)) static void load(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
}

long visit(void) {
    pthread_t thread;
    sum = 0;
    pthread_create(&thread, NULL, work, NULL);
    work(NULL);
    pthread_join(thread, NULL);
    return sum;
}
