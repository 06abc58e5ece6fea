package jdk.crac;

public class Core {
    private static final Context<Resource> GLOBAL = new Context<>();

    public static Context<Resource> getGlobalContext() {
        return GLOBAL;
    }

    public static void checkpointRestore(Runnable checkpoint) throws Exception {
        System.gc();
        for (Resource resource : GLOBAL.resources.keySet()) {
            resource.beforeCheckpoint(GLOBAL);
        }
        checkpoint.run();
        for (Resource resource : GLOBAL.resources.keySet()) {
            resource.afterRestore(GLOBAL);
        }
    }
}
