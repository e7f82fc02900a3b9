"""The options of `run` that say where notices go."""

import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from triage.notices.outside.alert_labels import label_name
from triage.notices.outside.options import NoticeOptions
from triage.notices.outside.urls import UrlError, alerts_url, url_in_file
from triage.policy.reading.labels import LABEL_KEY
from triage.text import quoted

MOST_ROUTING_LABELS = 10


def _alertmanager_urls(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    if any(re.search(r",https?://", value) for value in values):
        raise click.BadParameter("repeat the option to give several URLs")
    try:
        return tuple(dict.fromkeys(map(alerts_url, values)))
    except UrlError as error:
        raise click.BadParameter(str(error)) from None


def _routing_labels(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> tuple[str, ...]:
    keys: dict[str, str] = {}  # by their names in an alert
    for key in values:
        if len(key) > LABEL_KEY.longest or not re.fullmatch(LABEL_KEY.pattern, key):
            shown = "a URL" if "://" in key else quoted(key)
            raise click.BadParameter(f"{shown} is not {LABEL_KEY.meaning}; repeat the option to give several")
        if (other := keys.setdefault(label_name(key), key)) != key:
            raise click.BadParameter(f"{other} and {key} would both be {label_name(key)} in an alert")
    if len(keys) > MOST_ROUTING_LABELS:
        raise click.BadParameter(f"give at most {MOST_ROUTING_LABELS} labels")
    return tuple(keys.values())


def with_notice_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options, and pass the command their result as `notice_options`."""

    @click.option(
        "--alertmanager-url",
        "alertmanager_urls",
        multiple=True,
        callback=_alertmanager_urls,
        metavar="URL",
        help="Send notices to this Alertmanager; repeat for each of its peers.",
    )
    @click.option("--webhook-url-file", metavar="FILE", help="Post notices as JSON to the URL that this file holds.")
    @click.option(
        "--routing-label",
        "routing_labels",
        multiple=True,
        callback=_routing_labels,
        metavar="KEY",
        help="Copy this label of the workload or its namespace into each notice.",
    )
    @wraps(command)
    def with_options(
        alertmanager_urls: tuple[str, ...], webhook_url_file: str | None, routing_labels: tuple[str, ...], **rest: Any
    ) -> None:
        path = None if webhook_url_file is None else Path(webhook_url_file)
        try:
            if path:
                url_in_file(path)
        except UrlError as error:
            raise click.BadParameter(str(error), param_hint="'--webhook-url-file'") from None
        command(notice_options=NoticeOptions(alertmanager_urls, path, routing_labels), **rest)

    return with_options
