// Holds the main thread of a process as a debugger would, until input ends.
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

int main(int count, char** arguments) {
    pid_t pid = count == 2 ? atoi(arguments[1]) : -1;
    if (ptrace(PTRACE_SEIZE, pid, 0, 0) != 0 || ptrace(PTRACE_INTERRUPT, pid, 0, 0) != 0 || waitpid(pid, 0, 0) != pid) {
        perror("ptrace");
        return 1;
    }
    puts("holding");
    fflush(stdout);
    getchar();
    return 0;
}
