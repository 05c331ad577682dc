import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelConsumerOptions.ProcessingOrder;
import io.confluent.parallelconsumer.ParallelStreamProcessor;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.KafkaConsumer;

/**
 * Confluent's Parallel Consumer. With BENCH_DELAY_MS it is set up for a flood: it has no cap for a tenant, so the
 * flooder's four keys stand for one, and its buffer holds all of BENCH_COUNT so that it reaches the other tenants.
 */
public final class Main {
    public static void main(String[] arguments) throws Exception {
        var bench = new Bench();
        long delayMs = Long.parseLong(System.getenv("BENCH_DELAY_MS"));
        var options = ParallelConsumerOptions.<String, byte[]>builder()
            .consumer(new KafkaConsumer<String, byte[]>(Bench.consumerSettings(5000)));
        if (delayMs == 0) {
            options.ordering(ProcessingOrder.UNORDERED).maxConcurrency(4).batchSize(500).messageBufferSize(10_000);
        } else {
            int all = Integer.parseInt(System.getenv("BENCH_COUNT"));
            options.ordering(ProcessingOrder.KEY).maxConcurrency(16).messageBufferSize(all + 10_000);
        }
        var processor = ParallelStreamProcessor.createEosStreamProcessor(options.build());
        processor.subscribe(List.of(System.getenv("BENCH_TOPIC")));
        processor.poll(context -> {
            bench.runAll(context.getConsumerRecordsFlattened());
            LockSupport.parkNanos(delayMs * 1_000_000);
        });
        Thread.currentThread().join();
    }
}
