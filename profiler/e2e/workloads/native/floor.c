// An agent that takes what any profiler needs from the kernel and the JVM, and does nothing with it.
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <jvmti.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_THREADS = 256 };

static int clocks[MOST_THREADS];
static int count;
static jvmtiEnv *jvmti;

static void ignore(void) {}

static int start_clocks(void) {
    struct sigaction action = {.sa_handler = (void *)ignore, .sa_flags = SA_RESTART};
    sigaction(SIGPROF, &action, NULL);
    struct perf_event_attr clock = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof clock, .config = PERF_COUNT_SW_CPU_CLOCK, .sample_period = 10000000};
    DIR *threads = opendir("/proc/self/task");
    int failures = 0;
    for (struct dirent *entry; count < MOST_THREADS && (entry = readdir(threads));) {
        struct f_owner_ex owner = {F_OWNER_TID, atoi(entry->d_name)};
        if (owner.pid != 0) {
            int event = clocks[count++] = syscall(SYS_perf_event_open, &clock, owner.pid, -1, -1, 0);
            failures += fcntl(event, F_SETSIG, SIGPROF) || fcntl(event, F_SETOWN_EX, &owner) || fcntl(event, F_SETFL, O_ASYNC);
        }
    }
    closedir(threads);
    return failures;
}

static int switch_events(JavaVM *vm, jvmtiEventMode mode) {
    if (!jvmti) {
        (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_11);
    }
    jvmtiCapabilities needed = {.can_generate_sampled_object_alloc_events = 1, .can_generate_monitor_events = 1};
    jvmtiEventCallbacks callbacks = {.SampledObjectAlloc = (void *)ignore, .MonitorContendedEntered = (void *)ignore};
    return (*jvmti)->AddCapabilities(jvmti, &needed) || (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks)
        || (*jvmti)->SetEventNotificationMode(jvmti, mode, JVMTI_EVENT_SAMPLED_OBJECT_ALLOC, NULL)
        || (*jvmti)->SetEventNotificationMode(jvmti, mode, JVMTI_EVENT_MONITOR_CONTENDED_ENTERED, NULL);
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved) {
    (void)reserved;
    if (strstr(options, "start")) {
        return start_clocks() || (strstr(options, "alloc") && switch_events(vm, JVMTI_ENABLE));
    }
    while (count > 0) {
        close(clocks[--count]);
    }
    return switch_events(vm, JVMTI_DISABLE);
}
