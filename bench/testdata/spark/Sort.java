import java.util.Iterator;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

/** Sorts 100 MB of random records through a shuffle, and fails unless each key comes out once and in order. */
public final class Sort {
  private static final int PARTITIONS = 16;
  private static final int VALUE_BYTES = 400;
  private static final long RECORDS = 1 << 18;

  private Sort() {}

  public static void main(String[] args) {
    SparkConf conf = new SparkConf().setAppName("sort");
    try (JavaSparkContext spark = new JavaSparkContext(conf)) {
      List<Long> maps = LongStream.range(0, PARTITIONS).boxed().toList();
      List<long[]> runs = spark.parallelize(maps, PARTITIONS)
          .flatMapToPair(Sort::records)
          .sortByKey(true, PARTITIONS)
          .mapPartitions(Sort::run)
          .collect();
      long next = 0;
      for (long[] run : runs) {
        check(run[0] == next, "a partition starts at " + run[0] + ", not " + next);
        next = run[1];
      }
      check(next == RECORDS, next + " records came out");
    }
  }

  /** An odd multiplier shuffles the numbers below a power of two. */
  private static Iterator<Tuple2<Long, byte[]>> records(long map) {
    SplittableRandom random = new SplittableRandom(map);
    long each = RECORDS / PARTITIONS;
    return LongStream.range(map * each, (map + 1) * each).mapToObj(n -> {
      byte[] value = new byte[VALUE_BYTES];
      random.nextBytes(value);
      return new Tuple2<>(n * 2654435761L % RECORDS, value);
    }).iterator();
  }

  /** Gives a partition's first key, and the one that should follow its last. */
  private static Iterator<long[]> run(Iterator<Tuple2<Long, byte[]>> sorted) {
    long first = sorted.next()._1();
    long next = first + 1;
    for (; sorted.hasNext(); next++) {
      Tuple2<Long, byte[]> record = sorted.next();
      check(record._1() == next && record._2().length == VALUE_BYTES, "a record is missing or damaged");
    }
    return List.of(new long[] {first, next}).iterator();
  }

  private static void check(boolean holds, String otherwise) {
    if (!holds) {
      throw new IllegalStateException(otherwise);
    }
  }
}
