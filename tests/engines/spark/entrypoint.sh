# Stands in for the entry point of Spark's image, which needs bash. Spark passes the pod's role as the first argument.
set -eu
role=$1
shift

# Hadoop's login needs a name for the user.
echo 'root:x:0:0::/tmp:/bin/sh' >/etc/passwd

if [ "$role" = driver ]; then
    # Executors reach the driver at its address, since the cluster has no DNS for the driver's Service.
    exec "$JAVA_HOME/bin/java" -Xmx512m -cp "$SPARK_HOME/jars/*" org.apache.spark.deploy.SparkSubmit \
        --deploy-mode client \
        --conf "spark.driver.bindAddress=$SPARK_DRIVER_BIND_ADDRESS" \
        --conf "spark.driver.host=$SPARK_DRIVER_BIND_ADDRESS" \
        "$@"
fi

options=$(env | sed -n 's/^SPARK_JAVA_OPT_[0-9]*=//p')
exec "$JAVA_HOME/bin/java" $options "-Xmx$SPARK_EXECUTOR_MEMORY" -cp "$SPARK_HOME/jars/*" \
    org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBackend \
    --app-id "$SPARK_APPLICATION_ID" \
    --cores "$SPARK_EXECUTOR_CORES" \
    --driver-url "$SPARK_DRIVER_URL" \
    --executor-id "$SPARK_EXECUTOR_ID" \
    --hostname "$SPARK_EXECUTOR_POD_IP" \
    --podName "$SPARK_EXECUTOR_POD_NAME" \
    --resourceProfileId "$SPARK_RESOURCE_PROFILE_ID"
