import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.net.InetSocketAddress;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/**
 * Prints, as JSON, what Hadoop reads from each settings directory that it is given: a map of keys
 * to values, or null if the files are fatal. Hadoop's own defaults come under "defaults".
 */
public final class ReadSettings {
  private static final String[] FILES = {
    "core-site.xml", "yarn-site.xml", "resource-types.xml", "capacity-scheduler.xml"
  };

  public static void main(String[] dirs) throws Exception {
    Map<String, Map<String, String>> results = new TreeMap<>();
    // Loading this class also registers YARN's deprecated keys.
    results.put("defaults", values(new YarnConfiguration()));
    for (String dir : dirs) {
      Configuration conf = new Configuration(false);
      for (String name : FILES) {
        File file = new File(dir, name);
        if (file.exists()) {
          conf.addResource(new Path(file.getPath()));
        }
      }
      try {
        results.put(dir, values(conf));
      } catch (RuntimeException fatal) {
        results.put(dir, null);
      }
    }
    new ObjectMapper().writeValue(System.out, results);
  }

  private static Map<String, String> values(Configuration conf) {
    Map<String, String> raw = new TreeMap<>();
    conf.forEach(entry -> raw.put(entry.getKey(), entry.getValue()));
    Map<String, String> values = new TreeMap<>();
    for (String key : raw.keySet()) {
      values.put(key, orError(() -> typed(conf, key)));
    }
    values.values().removeIf("null"::equals); // listed, but out of get's reach
    return values;
  }

  /** Reads a key as the type that its first word names, or else as a string. */
  private static Object typed(Configuration conf, String key) {
    switch (key.split("\\.")[0]) {
      case "bool":
        boolean value = conf.getBoolean(key, true);
        return value == conf.getBoolean(key, false) ? value : "default";
      case "int":
        return conf.getInt(key, 0);
      case "float":
        return Math.round(conf.getDouble(key, 0) * 1000);
      case "millis":
        return conf.getTimeDuration(key, 0, TimeUnit.MILLISECONDS);
      case "list":
        return String.join("|", conf.getTrimmedStrings(key));
      case "address":
        InetSocketAddress address = NetUtils.createSocketAddr(conf.get(key), 8032, key, false, false);
        return address.getHostString() + " " + address.getPort();
      default:
        return conf.get(key);
    }
  }

  private static String orError(Callable<Object> read) {
    try {
      return String.valueOf(read.call());
    } catch (Exception e) {
      return "error";
    }
  }
}
