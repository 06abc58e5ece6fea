#include <jni.h>

JNIEXPORT jlong JNICALL Java_Oracle_down(JNIEnv *env, jclass oracle, jboolean report) {
    static jmethodID up;
    if (up == NULL) {
        up = (*env)->GetStaticMethodID(env, oracle, "up", "(Z)J");
    }
    return (*env)->CallStaticLongMethod(env, oracle, up, report) + 1;
}
