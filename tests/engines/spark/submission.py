"""The real spark-submit, with pods that run the host's Java and Spark in the busybox image."""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from testcluster import linux, workloads
from testcluster.api import ApiError

HERE = Path(__file__).parent
ENVIRONMENT = HERE.parents[2] / ".engines" / "spark"
DRIVER = "driver"
# These JVMs live for seconds, so they do without the optimising compiler and a parallel collector.
SMALL_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xms32m"
PATIENCE = 300


@dataclass(frozen=True)
class Installation:
    java_home: Path
    spark_home: Path
    application: Path  # the folder with the application's jar and the pods' entry point

    @classmethod
    def prepare(cls, folder):
        """Find Java and Spark, and build the application in `folder`."""
        if not (javac := shutil.which("javac")):
            advice = "On Debian, run `apt-get install default-jdk-headless`"
            pytest.fail(f"Spark's tests need a JDK, 17 or later, and PATH has no `javac`. {advice}", pytrace=False)
        tools = Path(javac).resolve().parent
        if not (ENVIRONMENT / ".installed").exists():
            pytest.fail("Spark is not installed: run `make .engines/spark/.installed`", pytrace=False)
        [spark_home] = ENVIRONMENT.glob("lib/python*/site-packages/pyspark")
        classes = folder / "classes"
        compile_ = [tools / "javac", "-proc:none", "-cp", spark_home / "jars/*", "-d", classes]
        subprocess.run([*compile_, HERE / "Application.java"], check=True)
        subprocess.run([tools / "jar", "cf", folder / "application.jar", "-C", classes, "."], check=True)
        shutil.copy(HERE / "entrypoint.sh", folder)
        return cls(tools.parent, spark_home, folder)

    def pod_template(self, signals):
        libraries = [path for path in map(Path, ("/lib", "/lib64", "/usr/lib", "/usr/lib64")) if path.exists()]
        # Debian's JDK links to its configuration in /etc.
        configuration = Path("/etc").glob("java*")
        mounts = {path: path for path in (*libraries, *configuration, self.java_home)}
        # Spark mounts its configuration at /opt/spark/conf, so the folder above that cannot be read-only.
        mounts |= {"/opt/spark/jars": self.spark_home / "jars", "/application": self.application, "/signals": signals}
        variables = {"JAVA_HOME": str(self.java_home), "SPARK_HOME": "/opt/spark", "JDK_JAVA_OPTIONS": SMALL_JVM}
        container = {
            "command": ["sh", "/application/entrypoint.sh"],
            "env": [{"name": name, "value": value} for name, value in variables.items()],
            "volumeMounts": [
                {"name": f"host-{number}", "mountPath": str(target), "readOnly": True}
                for number, target in enumerate(mounts)
            ],
        }
        volumes = [
            {"name": f"host-{number}", "hostPath": {"path": str(source), "type": "Directory"}}
            for number, source in enumerate(mounts.values())
        ]
        return {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container], "volumes": volumes}}


class Submission:
    """One run of spark-submit in cluster mode. `steps` are those of Application.java."""

    def __init__(self, installation, cluster, ns, folder, steps, settings):
        self._ns = ns
        self._signals = folder / "signals"
        self._signals.mkdir()
        self._resumed = 0
        self._log = folder / "spark-submit.log"
        template = folder / "pod.json"
        template.write_text(json.dumps(installation.pod_template(self._signals)))
        api_address = cluster.api.get("Service", "kubernetes", "default")["spec"]["clusterIP"]
        defaults = {
            "spark.driver.memory": "512m",
            "spark.executor.instances": 1,
            "spark.executor.memory": "512m",
            "spark.kubernetes.container.image": workloads.BUSYBOX,
            "spark.kubernetes.driver.master": f"https://{api_address}",
            "spark.kubernetes.driver.pod.name": DRIVER,
            "spark.kubernetes.driver.podTemplateFile": template,
            "spark.kubernetes.driver.request.cores": "100m",
            "spark.kubernetes.executor.podNamePrefix": "sum",
            "spark.kubernetes.executor.podTemplateFile": template,
            "spark.kubernetes.executor.request.cores": "100m",
            "spark.kubernetes.namespace": ns.name,
            "spark.ui.enabled": "false",
        }
        command = [installation.spark_home / "bin/spark-submit", "--master", f"k8s://{cluster.server}"]
        command += ["--deploy-mode", "cluster", "--name", "sum", "--class", "Application"]
        for name, value in (defaults | settings).items():
            command += ["--conf", f"{name}={value}"]
        variables = {
            "JAVA_HOME": str(installation.java_home),
            "JDK_JAVA_OPTIONS": SMALL_JVM,
            "KUBECONFIG": str(cluster.kubeconfig),
            "SPARK_HOME": str(installation.spark_home),
            "SPARK_LOCAL_IP": "127.0.0.1",
        }
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*command, "local:///application/application.jar", *steps],
                cwd=folder,
                env={"PATH": os.environ["PATH"], **variables},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=linux.die_with_parent,
            )

    @property
    def running(self):
        return self._process.poll() is None

    def resume(self):
        """Let the application get past its next `pause`."""
        self._resumed += 1
        (self._signals / f"resume-{self._resumed}").touch()

    def wait_for(self, description, predicate):
        """As `Namespace.wait_for`, but it fails at once if the application ends first."""
        __tracebackhide__ = True
        self._ns.wait_for(description, lambda: not self.running or predicate(), PATIENCE)
        assert self.running, f"spark-submit exited during the wait for {description}\n{self._ns.describe()}"

    def finished_driver(self):
        """The driver's pod, once spark-submit has exited. Its exit status is 0 even if the driver has failed."""
        __tracebackhide__ = True
        self._ns.wait_for("spark-submit to exit", lambda: not self.running, PATIENCE)
        driver = self._ns.get("Pod", DRIVER)
        assert f"(phase: {driver['status']['phase']})" in self.log()
        return driver

    def driver_log(self):
        with suppress(ApiError):  # the driver may not exist, or not have started
            return self._ns.logs(DRIVER)
        return ""

    def log(self):
        return self._log.read_text(errors="replace")

    def kill(self):
        self._process.kill()
        self._process.wait()
