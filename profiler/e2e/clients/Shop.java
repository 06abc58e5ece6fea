package example;

import io.pyroscope.javaagent.PyroscopeAgent;
import io.pyroscope.labels.v2.LabelsSet;
import io.pyroscope.labels.v2.Pyroscope;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.web.context.WebServerApplicationContext;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

/** A Spring Boot service that carries the agent, and prints its port. */
@SpringBootApplication
@RestController
public class Shop {
    public static void main(String[] args) {
        if (!PyroscopeAgent.isStarted()) {
            PyroscopeAgent.start();
        }
        WebServerApplicationContext context = (WebServerApplicationContext) SpringApplication.run(Shop.class, args);
        System.out.println("port " + context.getWebServer().getPort());
    }

    @GetMapping("/cart")
    public long cart() throws Exception {
        return Pyroscope.LabelsWrapper.run(new LabelsSet("route", "/cart"), Cart::total);
    }
}
