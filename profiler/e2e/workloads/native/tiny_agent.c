// An agent whose options say how to misbehave: `exit`, `hang`, or a number to return.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int Agent_OnAttach(void* vm, char* options, void* reserved) {
    (void)vm, (void)reserved;
    if (strcmp(options, "exit") == 0) {
        _exit(0);
    }
    while (strcmp(options, "hang") == 0) {
        pause();
    }
    return atoi(options);
}
