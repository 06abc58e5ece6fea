/* Pyrite's C interface, for programs that load libasyncProfiler themselves. */

#ifndef PYRITE_ASPROF_H
#define PYRITE_ASPROF_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NULL for success. An error stays valid for the life of the process; do not free it. */
typedef const char *asprof_error_t;

/* Receives a command's output in pieces, which are not NUL-terminated. */
typedef void (*asprof_writer_t)(const char *bytes, size_t size);

/* Call once, before anything else. */
void asprof_init(void);
typedef void (*asprof_init_t)(void);

/* Runs a command such as "start,event=cpu" or "stop,file=out.html". Output that has no
 * file goes to the writer, which may be NULL. Not for use in a signal handler. */
asprof_error_t asprof_execute(const char *command, asprof_writer_t writer);
typedef asprof_error_t (*asprof_execute_t)(const char *command, asprof_writer_t writer);

/* The message of an error; NULL for success. */
const char *asprof_error_str(asprof_error_t error);
typedef const char *(*asprof_error_str_t)(asprof_error_t error);

typedef struct {
    /* The time of the thread's last sample, in nanoseconds of the monotonic clock. It is 0 until
     * a sample follows the thread's first call below. A signal handler writes it. */
    volatile uint64_t sample_counter;
} asprof_thread_local_data;

/* The calling thread's data, which is valid until it ends; NULL while it is ending.
 * A thread's first call must not be in a signal handler. */
asprof_thread_local_data *asprof_get_thread_local_data(void);
typedef asprof_thread_local_data *(*asprof_get_thread_local_data_t)(void);

typedef int asprof_jfr_event_key;

/* The key for a type of event, the same for the same name; -1 after 4096 names. */
asprof_jfr_event_key asprof_register_jfr_event(const char *name);
typedef asprof_jfr_event_key (*asprof_register_jfr_event_t)(const char *name);

#define ASPROF_MAX_JFR_EVENT_LENGTH 2048

/* Adds a profiler.UserEvent to the running JFR recording, and does nothing if there is none.
 * Not for use in a signal handler. */
asprof_error_t asprof_emit_jfr_event(asprof_jfr_event_key type, const uint8_t *data, size_t length);
typedef asprof_error_t (*asprof_emit_jfr_event_t)(asprof_jfr_event_key type, const uint8_t *data, size_t length);

#ifdef __cplusplus
}
#endif

#endif
