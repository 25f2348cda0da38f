import java.io.IOException;
import java.net.URI;
import java.net.URISyntaxException;
import java.nio.file.Files;
import java.nio.file.attribute.PosixFileAttributes;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.ChecksumFs;
import org.apache.hadoop.fs.DelegateToFileSystem;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * Stands in for libhadoop.so, which Hadoop's release has and Maven does not. Without it the local
 * file system runs chmod or ls wherever this, like that library, makes one system call.
 */
public class NativeFiles extends RawLocalFileSystem {
  @Override
  public void setPermission(Path path, FsPermission permission) throws IOException {
    Files.setAttribute(pathToFile(path).toPath(), "unix:mode", (int) permission.toShort());
  }

  @Override
  public FileStatus getFileStatus(Path path) throws IOException {
    FileStatus plain = super.getFileStatus(path);
    java.nio.file.Path file = pathToFile(path).toPath();
    PosixFileAttributes owners = Files.readAttributes(file, PosixFileAttributes.class);
    FsPermission mode = new FsPermission((int) Files.getAttribute(file, "unix:mode") & 01777);
    return new FileStatus(plain.getLen(), plain.isDirectory(), 1, plain.getBlockSize(),
        plain.getModificationTime(), plain.getAccessTime(), mode,
        owners.owner().getName(), owners.group().getName(), plain.getPath());
  }

  /** For fs.file.impl. */
  public static class ForFileSystem extends LocalFileSystem {
    public ForFileSystem() {
      super(new NativeFiles());
    }
  }

  /** For fs.AbstractFileSystem.file.impl. */
  public static class ForFileContext extends ChecksumFs {
    public ForFileContext(URI uri, Configuration conf) throws IOException, URISyntaxException {
      super(new DelegateToFileSystem(uri, new NativeFiles(), conf, "file", false) {
        @Override
        public int getUriDefaultPort() {
          return -1;
        }
      });
    }
  }
}
