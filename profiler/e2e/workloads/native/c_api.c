// cflags: -ldl
// Works for a while. Given the library's path, it profiles that work through the C API.
#include <asprof.h>
#include <dlfcn.h>
#include <stdio.h>
#include <time.h>

static volatile unsigned long sink;

__attribute__((noinline)) static void measured_work(void) {
    for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;) {
        for (int i = 0; i < 1000000; i++) {
            sink = sink * 31 + 1;
        }
    }
}

static void print(const char *bytes, size_t size) {
    fwrite(bytes, 1, size, stdout);
}

int main(int count, char **arguments) {
    if (count < 2) {
        measured_work();
        return 0;
    }
    void *library = dlopen(arguments[1], RTLD_NOW);
    asprof_execute_t execute = (asprof_execute_t)dlsym(library, "asprof_execute");
    ((asprof_init_t)dlsym(library, "asprof_init"))();
    execute("start,event=ctimer,interval=1ms", print);
    printf("error: %s\nprofile:\n", ((asprof_error_str_t)dlsym(library, "asprof_error_str"))(execute("start", NULL)));
    measured_work();
    return execute("stop,collapsed", print) != NULL;
}
