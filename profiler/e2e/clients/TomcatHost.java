import org.apache.catalina.core.StandardHost;
import org.apache.catalina.startup.Tomcat;

/** `WAR`: deploys it in Tomcat, redeploys it three times, and asks Tomcat for the class loaders that have leaked. */
public class TomcatHost {
    public static void main(String[] args) throws Exception {
        Tomcat tomcat = new Tomcat();
        tomcat.setBaseDir(".");
        tomcat.setAddDefaultWebXmlToWebapp(false);
        StandardHost host = (StandardHost) tomcat.getHost();
        host.getAppBaseFile().mkdirs();
        tomcat.start();
        for (int turn = 0; turn < 4; turn++) {
            host.removeChild(tomcat.addWebapp("/" + turn, args[0]));
        }
        for (int round = 0; round < 20 && host.findReloadedContextMemoryLeaks().length > 0; round++) {
            Thread.sleep(50);
        }
        System.out.println("leaks " + host.findReloadedContextMemoryLeaks().length);
        tomcat.stop();
    }
}
