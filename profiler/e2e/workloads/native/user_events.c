// cflags: -ldl
// Adds events of its own to a recording. Arguments: the library, and the command that starts the recording.
#include <asprof.h>
#include <dlfcn.h>
#include <stdio.h>

#define FIND(name) name##_t name = (name##_t)dlsym(library, #name)

int main(int count, char **arguments) {
    void *library = count == 3 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    if (library == NULL) {
        return 2;
    }
    FIND(asprof_init);
    FIND(asprof_execute);
    FIND(asprof_get_thread_local_data);
    FIND(asprof_register_jfr_event);
    FIND(asprof_emit_jfr_event);
    static const uint8_t large[ASPROF_MAX_JFR_EVENT_LENGTH + 1];

    asprof_init();
    asprof_jfr_event_key key = asprof_register_jfr_event("order");
    printf("same key: %d\n", key == asprof_register_jfr_event("order") && key != asprof_register_jfr_event("other"));
    asprof_emit_jfr_event(key, (const uint8_t *)"too early", 9);
    asprof_thread_local_data *own = asprof_get_thread_local_data();
    if (own->sample_counter != 0 || asprof_execute(arguments[2], NULL) != NULL) {
        return 3;
    }
    while (own->sample_counter == 0) {
    }
    printf("%s\n", asprof_emit_jfr_event(key, large, sizeof large));
    printf("%s\n", asprof_emit_jfr_event(-1, large, 1));
    return asprof_emit_jfr_event(key, (const uint8_t *)"pizza", 5) != NULL || asprof_execute("stop", NULL) != NULL;
}
