import io.lettuce.core.RedisClient;
import io.lettuce.core.RedisFuture;
import io.lettuce.core.SetArgs;
import io.lettuce.core.api.StatefulRedisConnection;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * What the JVM peers share. With BENCH_REDIS each batch is guarded by pipelined SET NX before and SET after.
 * See ../programs/tally.h for the settings and the tally.
 */
final class Bench {
    private static final VarHandle COUNT = MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());
    private static final SetArgs CLAIM = SetArgs.Builder.nx().ex(86400), FINISH = SetArgs.Builder.ex(86400);

    private final ByteBuffer tally;
    private final ThreadLocal<StatefulRedisConnection<String, String>> redis;

    Bench() throws IOException {
        try (var file = new RandomAccessFile(System.getenv("BENCH_TALLY"), "rw")) {
            tally = file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, file.length());
        }
        tally.order(ByteOrder.nativeOrder());
        String address = System.getenv("BENCH_REDIS");
        RedisClient client = address.isEmpty() ? null : RedisClient.create("redis://" + address);
        redis = client == null ? null : ThreadLocal.withInitial(() -> {
            var connection = client.connect();
            connection.setAutoFlushCommands(false);
            return connection;
        });
    }

    static Map<String, Object> consumerSettings(int recordsInPoll) {
        return new HashMap<>(Map.of(
            "bootstrap.servers", System.getenv("BENCH_KAFKA"),
            "group.id", System.getenv("BENCH_GROUP"),
            "auto.offset.reset", "earliest",
            "enable.auto.commit", false,
            "max.poll.records", recordsInPoll,
            "key.deserializer", StringDeserializer.class,
            "value.deserializer", ByteArrayDeserializer.class));
    }

    private static String header(ConsumerRecord<?, ?> record, String name) {
        return new String(record.headers().lastHeader(name).value(), StandardCharsets.US_ASCII);
    }

    void run(ConsumerRecord<?, ?> record) {
        Instant now = Instant.now();
        long micros = now.getEpochSecond() * 1_000_000 + now.getNano() / 1000;
        tally.putInt(64 + 4 * Integer.parseInt(header(record, "id")), (int) micros | 1);
        COUNT.getAndAdd(tally, 0, 1L);
    }

    void runAll(List<ConsumerRecord<String, byte[]>> records) {
        if (redis == null) {
            records.forEach(this::run);
            return;
        }
        var connection = redis.get();
        var keys = new ArrayList<String>(records.size());
        var claims = new ArrayList<RedisFuture<String>>(records.size());
        for (var record : records) {
            String key = "job:" + header(record, "tenant") + ":" + header(record, "id");
            keys.add(key);
            claims.add(connection.async().set(key, "running", CLAIM));
        }
        connection.flushCommands();
        RedisFuture<String> last = null;
        for (int i = 0; i < records.size(); i++) {
            if (claims.get(i).toCompletableFuture().join() != null) {
                run(records.get(i));
                last = connection.async().set(keys.get(i), "done", FINISH);
            }
        }
        connection.flushCommands();
        if (last != null) {
            last.toCompletableFuture().join();
        }
    }
}
