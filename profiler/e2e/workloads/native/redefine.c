#include <jvmti.h>

JNIEXPORT jint JNICALL Java_Unloading_redefine(JNIEnv *env, jclass caller, jclass target, jbyteArray bytes) {
    (void)caller;
    static jvmtiEnv *jvmti;
    if (jvmti == NULL) {
        JavaVM *vm;
        jvmtiCapabilities wanted = {.can_redefine_classes = 1};
        (*env)->GetJavaVM(env, &vm);
        (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_2);
        (*jvmti)->AddCapabilities(jvmti, &wanted);
    }
    jbyte *content = (*env)->GetByteArrayElements(env, bytes, NULL);
    jvmtiClassDefinition definition = {target, (*env)->GetArrayLength(env, bytes), (unsigned char *)content};
    jvmtiError error = (*jvmti)->RedefineClasses(jvmti, 1, &definition);
    (*env)->ReleaseByteArrayElements(env, bytes, content, JNI_ABORT);
    return (jint)error;
}
