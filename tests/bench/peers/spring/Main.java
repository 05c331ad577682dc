import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.ContainerProperties;

/** Spring Kafka's batch listener, with a consumer for each partition. */
public final class Main {
    public static void main(String[] arguments) throws Exception {
        var bench = new Bench();
        var properties = new ContainerProperties(System.getenv("BENCH_TOPIC"));
        properties.setMessageListener((BatchMessageListener<String, byte[]>) bench::runAll);
        var consumers = new DefaultKafkaConsumerFactory<String, byte[]>(Bench.consumerSettings(2000));
        var container = new ConcurrentMessageListenerContainer<>(consumers, properties);
        container.setConcurrency(6);
        container.start();
        Thread.currentThread().join();
    }
}
