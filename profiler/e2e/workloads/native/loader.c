// cflags: -ldl
// Loads the library that it is given three times, and calls `hoard` in it at once.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    for (int i = 0; i < 3; i++) {
        void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
        if (library == NULL) {
            return 1;
        }
        dlerror();
        void (*hoard)(void) = (void (*)(void)) dlsym(library, "hoard");
        if (dlerror() != NULL || dlsym(RTLD_NEXT, "malloc") == NULL) {
            return 2;
        }
        hoard();
        dlclose(library);
    }
    return 0;
}
