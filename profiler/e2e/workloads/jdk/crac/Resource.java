package jdk.crac;

/** A mock of the part of CRaC's API that the agent uses. */
public interface Resource {
    void beforeCheckpoint(Context<? extends Resource> context) throws Exception;

    void afterRestore(Context<? extends Resource> context) throws Exception;
}
