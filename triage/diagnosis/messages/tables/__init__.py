"""The message patterns, one table for each stage. `entry` says how to write one."""

from triage.diagnosis.messages.model import Stage
from triage.diagnosis.messages.tables import admission, config, image, pod, sandbox, scheduling, start, volume
from triage.diagnosis.messages.tables.entry import Entry

TABLES: dict[Stage, tuple[Entry, ...]] = {
    Stage.IMAGE: image.ENTRIES,
    Stage.CONFIG: config.ENTRIES,
    Stage.START: start.ENTRIES,
    Stage.VOLUME: volume.ENTRIES,
    Stage.SANDBOX: sandbox.ENTRIES,
    Stage.SCHEDULING: scheduling.ENTRIES,
    Stage.ADMISSION: admission.ENTRIES,
    Stage.POD: pod.ENTRIES,
}
