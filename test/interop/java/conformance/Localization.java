package conformance;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import java.util.zip.GZIPOutputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipOutputStream;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveOutputStream;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.LocalResourceVisibility;
import org.apache.hadoop.yarn.api.records.URL;
import org.apache.hadoop.yarn.api.records.YarnApplicationState;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** How resources reach a container's working directory. */
class Localization extends Topic {
  private static final Map<String, String> ENTRIES =
      Map.of("top.txt", "top", "lib/inner.txt", "inner", "other/lib/deep.txt", "deep");

  @ParameterizedTest
  @ValueSource(strings = {"APPLICATION", "PRIVATE", "PUBLIC"})
  void fileIsAnExecutableCopyBehindALink(LocalResourceVisibility visibility) throws Exception {
    Path source = Files.writeString(puppets.dir.resolve("source.txt"), "text");
    LocalResource resource = resource(source, LocalResourceType.FILE);
    resource.setVisibility(visibility);
    resource.setSize(999); // never compared
    Path link = localize("in/dir/it's a.txt", resource);
    assertThat(link).isSymbolicLink().isExecutable().hasContent("text");
    assertThat(link.toRealPath()).hasFileName("source.txt").isNotEqualTo(source.toRealPath());
  }

  @Test
  void archiveGivenAsAFileStaysPacked() throws Exception {
    Path source = archive("data.zip");
    assertThat(localize("data", resource(source, LocalResourceType.FILE)))
        .hasSameBinaryContentAs(source);
  }

  @Test
  void directoryIsCopiedWhole() throws Exception {
    Path source = puppets.dir.resolve("tree");
    Files.writeString(Files.createDirectories(source.resolve("lib")).resolve("inner.txt"), "inner");
    Path link = localize("tree", resource(source, LocalResourceType.FILE));
    assertThat(link.resolve("lib/inner.txt")).hasContent("inner");
  }

  @ParameterizedTest
  @ValueSource(strings = {"a.zip", "a.jar", "a.tar", "a.tgz", "a.tar.gz", "A.ZIP"})
  void archiveIsUnpackedByTheSuffixOfItsSource(String name) throws Exception {
    Path link = localize("unpacked.bin", resource(archive(name), LocalResourceType.ARCHIVE));
    ENTRIES.forEach((path, text) -> assertThat(link.resolve(path)).hasContent(text));
  }

  @Test
  void archiveWithAnotherSuffixIsCopied() throws Exception {
    Path source = Files.writeString(puppets.dir.resolve("a.rar"), "text");
    assertThat(localize("a", resource(source, LocalResourceType.ARCHIVE))).hasContent("text");
  }

  @Test
  void patternUnpacksWhatMatchesAndKeepsTheJar() throws Exception {
    Path source = archive("job.jar");
    Path link = localize("job", pattern(source));
    assertThat(link.resolve("lib/inner.txt")).hasContent("inner");
    assertThat(link.resolve("top.txt")).doesNotExist();
    assertThat(link.resolve("other/lib/deep.txt")).doesNotExist();
    assertThat(link.resolve("job.jar")).hasSameBinaryContentAs(source);
  }

  @Test
  void patternOnAZipUnpacksEverything() throws Exception {
    Path link = localize("job", pattern(archive("job.zip")));
    ENTRIES.forEach((path, text) -> assertThat(link.resolve(path)).hasContent(text));
  }

  @Test
  void starLinksEachChild() throws Exception {
    Path dir = localize("*", resource(archive("a.zip"), LocalResourceType.ARCHIVE)).getParent();
    assertThat(dir.resolve("top.txt")).isSymbolicLink().hasContent("top");
    assertThat(dir.resolve("lib")).isSymbolicLink();
  }

  @Test
  void sourceWithAnotherTimestampFailsTheContainer() throws Exception {
    LocalResource stale = resource(archive("stale.zip"), LocalResourceType.FILE);
    stale.setTimestamp(stale.getTimestamp() - 1);
    assertNeverRuns(stale, "stale.zip", "changed on src filesystem");
  }

  @Test
  void missingSourceFailsTheContainer() throws Exception {
    Path source = archive("gone.zip");
    LocalResource gone = resource(source, LocalResourceType.FILE);
    Files.delete(source);
    assertNeverRuns(gone, "gone.zip");
  }

  @Test
  void publicResourceMustBeReadableByAll() throws Exception {
    Path source = archive("secret.zip");
    Files.setPosixFilePermissions(source, PosixFilePermissions.fromString("rw-------"));
    LocalResource secret = resource(source, LocalResourceType.FILE);
    secret.setVisibility(LocalResourceVisibility.PUBLIC);
    assertNeverRuns(secret, "secret.zip");
  }

  @Test
  void archiveCannotWriteOutsideItsDirectory() throws Exception {
    Path escaped = puppets.dir.resolve("escaped");
    Path source = archive("escape.zip", Map.of("../".repeat(20) + escaped, "text"));
    assertNeverRuns(resource(source, LocalResourceType.ARCHIVE), "escape.zip");
    assertThat(escaped).doesNotExist();
  }

  @Test
  void masterThatCannotBeLocalizedFailsItsApplication() throws Exception {
    LocalResource stale = resource(archive("stale.zip"), LocalResourceType.FILE);
    stale.setTimestamp(1);
    App app = submit(context -> context.setAMContainerSpec(launchWith("link", stale)));
    assertThat(app.awaitState(YarnApplicationState.FAILED).getDiagnostics())
        .contains("exitCode: -1000", "stale.zip");
  }

  /** Starts a puppet with the resource, and returns the link in its working directory. */
  private Path localize(String link, LocalResource resource) throws Exception {
    ContainerId id = master().startPuppet(launchWith(link, resource)).getId();
    return Path.of(puppets.environment(id).get("PWD"), link);
  }

  private void assertNeverRuns(LocalResource resource, String... diagnostics) throws Exception {
    ContainerStatus end = master().run(launchWith("link", resource));
    assertThat(end.getExitStatus()).isEqualTo(ContainerExitStatus.INVALID);
    assertThat(end.getDiagnostics()).contains(diagnostics);
  }

  private ContainerLaunchContext launchWith(String link, LocalResource resource) {
    ContainerLaunchContext launch = puppets.launch();
    launch.setLocalResources(Map.of(link, resource));
    return launch;
  }

  private static LocalResource resource(Path source, LocalResourceType type) throws IOException {
    return LocalResource.newInstance(
        URL.newInstance("file", null, -1, source.toString()),
        type,
        LocalResourceVisibility.APPLICATION,
        Files.size(source),
        Files.getLastModifiedTime(source).toMillis());
  }

  /** With the pattern that MapReduce sends. */
  private static LocalResource pattern(Path source) throws IOException {
    LocalResource resource = resource(source, LocalResourceType.PATTERN);
    resource.setPattern("(?:classes/|lib/).*");
    return resource;
  }

  private Path archive(String name) throws IOException {
    return archive(name, ENTRIES);
  }

  private Path archive(String name, Map<String, String> entries) throws IOException {
    Path path = puppets.dir.resolve(name);
    try (OutputStream file = Files.newOutputStream(path)) {
      if (name.contains(".t")) {
        writeTar(name.endsWith("gz") ? new GZIPOutputStream(file) : file, entries);
      } else {
        writeZip(file, entries);
      }
    }
    return path;
  }

  private static void writeZip(OutputStream out, Map<String, String> entries) throws IOException {
    try (ZipOutputStream zip = new ZipOutputStream(out)) {
      for (var entry : entries.entrySet()) {
        zip.putNextEntry(new ZipEntry(entry.getKey()));
        zip.write(entry.getValue().getBytes(UTF_8));
      }
    }
  }

  private static void writeTar(OutputStream out, Map<String, String> entries) throws IOException {
    try (TarArchiveOutputStream tar = new TarArchiveOutputStream(out)) {
      for (var entry : entries.entrySet()) {
        byte[] content = entry.getValue().getBytes(UTF_8);
        TarArchiveEntry header = new TarArchiveEntry(entry.getKey());
        header.setSize(content.length);
        tar.putArchiveEntry(header);
        tar.write(content);
        tar.closeArchiveEntry();
      }
    }
  }
}
