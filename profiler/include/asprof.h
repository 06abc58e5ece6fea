/* Pyrite's C interface, for programs that load libasyncProfiler themselves. */

#ifndef PYRITE_ASPROF_H
#define PYRITE_ASPROF_H

#include <stddef.h>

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

#ifdef __cplusplus
}
#endif

#endif
