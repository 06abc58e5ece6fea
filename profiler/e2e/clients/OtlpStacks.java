import io.opentelemetry.proto.profiles.v1development.Profile;
import io.opentelemetry.proto.profiles.v1development.ProfilesData;
import io.opentelemetry.proto.profiles.v1development.ProfilesDictionary;
import io.opentelemetry.proto.profiles.v1development.Sample;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayDeque;
import java.util.Deque;

/** Decodes a file with OpenTelemetry's own classes. Prints its stacks, and to standard error each profile's types. */
public class OtlpStacks {
    public static void main(String[] args) throws IOException {
        ProfilesData data = ProfilesData.parseFrom(Files.readAllBytes(Paths.get(args[0])));
        if (data.toString().matches("(?s).*\\n *\\d+(:| \\{).*")) {
            throw new IOException("the message has a field that the schema lacks");
        }
        ProfilesDictionary dictionary = data.getDictionary();
        for (Profile profile : data.getResourceProfiles(0).getScopeProfiles(0).getProfilesList()) {
            System.err.println(dictionary.getStringTable(profile.getSampleType().getTypeStrindex()) + " in "
                    + dictionary.getStringTable(profile.getSampleType().getUnitStrindex()) + " every " + profile.getPeriod());
            for (Sample sample : profile.getSamplesList()) {
                Deque<String> names = new ArrayDeque<>();
                for (int location : dictionary.getStackTable(sample.getStackIndex()).getLocationIndicesList()) {
                    int function = dictionary.getLocationTable(location).getLines(0).getFunctionIndex();
                    names.addFirst(dictionary.getStringTable(dictionary.getFunctionTable(function).getNameStrindex()));
                }
                System.out.println(String.join(";", names) + " " + sample.getValues(0));
            }
        }
    }
}
