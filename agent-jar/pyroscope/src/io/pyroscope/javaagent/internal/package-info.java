/** The shim between the public API and the native library. Nothing here is API. */
package io.pyroscope.javaagent.internal;
