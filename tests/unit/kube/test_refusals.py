"""Whom a Retry-After holds, and what is kept of a refusal's message."""

import json

import pytest

from tests.unit.kube.scripted import reply
from triage.kube.errors import ApiError
from triage.kube.refusals import message_in

FLOW_CONTROL = "Too many requests, please try again later.\n"
DENIED = 'admission webhook "team.example.com" denied the request: '
TEAM, OTHER = (f"/api/v1/namespaces/{name}/pods/p" for name in ("team", "other"))


def status(message):
    return json.dumps({"kind": "Status", "metadata": {}, "status": "Failure", "message": message}).encode()


@pytest.mark.parametrize(
    ("path", "code", "body", "holds_others"),
    [
        pytest.param(TEAM, 429, FLOW_CONTROL.encode(), True, id="flow control"),
        pytest.param("/api/v1/pods", 429, status("wait"), True, id="a cluster-wide request"),
        pytest.param(TEAM, 429, status(DENIED), False, id="a webhook"),
        pytest.param(TEAM, 429, status(DENIED + "x" * 300_000), False, id="a webhook with a long message"),
        pytest.param(TEAM, 429, status(FLOW_CONTROL), False, id="a Status in the words of flow control"),
        pytest.param(TEAM, 429, b"", False, id="no body"),
        pytest.param(TEAM, 503, b"<html>busy</html>", False, id="a gateway"),
    ],
)
async def test_only_flow_control_and_cluster_wide_requests_hold_other_namespaces(
    server, client, path, code, body, holds_others
):
    server.will(reply(body, code, Retry_After="120"), reply({}))
    with pytest.raises(ApiError, match=f"answered {code}"):
        await client.request(dict, "PATCH", path)
    with pytest.raises(ApiError, match="not sent"):
        await client.request(dict, "PATCH", TEAM)
    if holds_others:
        with pytest.raises(ApiError, match="not sent"):
            await client.request(dict, "PATCH", OTHER)
    else:
        assert await client.request(dict, "PATCH", OTHER) == {}


async def test_a_webhooks_long_denial_is_still_known_as_one(server, client):
    server.will(reply(status(DENIED + "é" * 300_000), 500))
    with pytest.raises(ApiError, match=f"500: {DENIED}éé") as raised:
        await client.request(dict, "PATCH", TEAM)
    assert raised.value.is_denial
    assert raised.value.changed_nothing


def test_a_status_may_be_cut_off_anywhere_in_its_message():
    body = status(message := 'a "b" \\ é\n')
    assert message_in(body) == message
    for end in range(body.index(b'"a ') + 1, len(body)):
        assert message.startswith(message_in(body[:end]))
