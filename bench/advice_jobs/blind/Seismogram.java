import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;

/** The peak amplitude of a trace. */
public class Seismogram {
    public static void main(String[] args) throws IOException {
        File file = new File("trace.bin");
        InputStream bytes = new FileInputStream(file);
        if (args[0].equals("buffered")) bytes = new BufferedInputStream(bytes);
        float peak = 0;
        try (var in = new DataInputStream(bytes)) {
            for (long left = file.length() / 4; left > 0; left--)
                peak = Math.max(peak, Math.abs(in.readFloat()));
        }
        System.out.println(peak);
    }
}
