package example;

import io.pyroscope.javaagent.PyroscopeAgent;
import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;
import jakarta.servlet.ServletContextEvent;
import jakarta.servlet.ServletContextListener;
import jakarta.servlet.annotation.WebListener;

/** All of a web application: it is profiled while it is deployed, and does some work at its start. */
@WebListener
public class Profiling implements ServletContextListener {
    @Override
    public void contextInitialized(ServletContextEvent event) {
        PyroscopeAgent.start();
        LabelsSet labels = new LabelsSet("deployment", event.getServletContext().getContextPath());
        Pyroscope.LabelsWrapper.run(labels, () -> System.out.println("cpu " + Cart.total()));
    }

    @Override
    public void contextDestroyed(ServletContextEvent event) {
        PyroscopeAgent.stop();
    }
}
