package schema;

import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.hadoop.thirdparty.protobuf.DescriptorProtos.FileDescriptorSet;
import org.apache.hadoop.thirdparty.protobuf.Descriptors.FileDescriptor;

/** Writes the schemas of the generated classes that it is given, with their imports, to stdout. */
final class DumpSchema {
  private DumpSchema() {}

  public static void main(String[] classNames) throws Exception {
    Map<String, FileDescriptor> files = new LinkedHashMap<>();
    for (String name : classNames) {
      collect((FileDescriptor) Class.forName(name).getMethod("getDescriptor").invoke(null), files);
    }
    FileDescriptorSet.Builder set = FileDescriptorSet.newBuilder();
    files.values().forEach(file -> set.addFile(file.toProto()));
    set.build().writeTo(System.out);
    System.out.flush();
  }

  private static void collect(FileDescriptor file, Map<String, FileDescriptor> files) {
    if (files.putIfAbsent(file.getName(), file) == null) {
      file.getDependencies().forEach(dependency -> collect(dependency, files));
    }
  }
}
