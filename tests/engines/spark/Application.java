import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import scala.collection.immutable.HashMap;

/** A Spark application that takes its steps from its arguments, in order. */
public class Application {
    public static void main(String[] steps) throws InterruptedException {
        try (JavaSparkContext spark = new JavaSparkContext()) {
            JavaRDD<Integer> numbers = spark.parallelize(List.of(1, 2, 3), 1);
            int pauses = 0;
            for (String step : steps) {
                switch (step) {
                    case "sum" -> System.out.println("The sum is " + numbers.reduce(Integer::sum));
                    case "ask-for-two" -> spark.sc().requestTotalExecutors(2, 0, new HashMap<>());
                    case "pause" -> waitFor(Path.of("/signals/resume-" + ++pauses));
                    case "abort-executor" -> numbers.foreach(number -> Runtime.getRuntime().halt(42));
                    case "abort-driver" -> Runtime.getRuntime().halt(42);
                    default -> throw new IllegalArgumentException(step);
                }
            }
        }
    }

    private static void waitFor(Path signal) throws InterruptedException {
        while (!Files.exists(signal)) {
            Thread.sleep(200);
        }
    }
}
