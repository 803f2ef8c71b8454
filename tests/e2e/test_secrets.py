"""Configured secrets stay out of histories, logs and what functions print, even when repeated."""

import json
import os

from conftest import ROLE
from workflows import endpoint, failure, output, task

HANDLER = """
import os

def handler(event, context):
    said = {name: os.environ[name] for name in ["API_TOKEN", "BUCKET", "LICENCE", "SORT_KEY"]}
    print(said)
    if event["fail"]:
        raise ValueError(said)
    return said
"""


def everything_shown(server, *ended):
    """All that the log holds, and that a key can read about these executions."""
    shown = [server.log.read_text()]
    for execution in ended:
        arn = execution["executionArn"]
        shown.append(repr(server.history(arn)))
        shown.append(repr(server.sfn.describe_state_machine_for_execution(executionArn=arn)))
        shown.append(server.http(f"/execution?arn={arn}")[1])
    return "\n".join(shown)


def call(connection, url):
    arn = f"arn:aws:events:us-east-1:123456789012:connection/{connection}/x"
    parameters = {"ApiEndpoint": url, "Method": "POST", "InvocationConfig": {"ConnectionArn": arn}}
    return task("http:invoke", parameters)


def test_a_webhooks_url_lives_in_its_connection(serve):
    path, statuses = "/services/T0/B0/SECRETSECRET", iter([200, 404])
    with endpoint(lambda it: (next(statuses), {}, f"You asked for {it.path}".encode())) as chat:
        config = '[connections.chat]\nurl = { env = "HOOK" }'
        server = serve(config=config, env={"HOOK": chat.url + path})
        sent, refused = [server.execute(call("chat", "https://chat.invalid/")) for _ in range(2)]
    unreachable = server.execute(call("chat", "https://chat.invalid/"))
    assert [request.path for request in chat.requests] == [path, path]
    assert output(sent)["ResponseBody"] == "You asked for <secret>"
    assert failure(refused) == ("States.Http.StatusCode.404", "You asked for <secret>")
    assert failure(unreachable)[0] == "States.Http.Socket"
    assert "SECRETSECRET" not in everything_shown(server, sent, refused, unreachable)


def test_a_service_that_repeats_a_request_gives_no_credential_away(serve):
    def echo(request):
        said = {"access_token": "hidden-token"} if request.path == "/token" else {}
        said |= {name.lower(): value for name, value in request.headers.items()}
        return 200, {"Content-Type": "application/json"}, said | {"path": request.path}

    with endpoint(echo) as site:
        config = f"""
        [connections.echo]
        hosts = ["{site.url}"]
        headers = {{ x-api-key = "hidden-key", accept = "application/json" }}
        query = {{ code = {{ env = "CODE" }}, tenant = {{ env = "TENANT", secret = false }} }}
        [connections.echo.auth]
        type = "oauth"
        token_url = "{site.url}/token"
        client_id = "id"
        client_secret = "hidden-password"
        """
        server = serve(config=config, env={"CODE": "hidden/code+=", "TENANT": "blue-team"})
        definition = call("echo", site.url)
        ended = server.execute(definition)
        state = json.dumps(definition["States"]["Only"])
        traced = server.sfn.test_state(definition=state, inspectionLevel="TRACE", roleArn=ROLE)
    said = output(ended)["ResponseBody"]
    assert (said["x-api-key"], said["authorization"]) == ("<secret>", "Bearer <secret>")
    assert (said["path"], said["accept"]) == (
        "/?code=<secret>&tenant=blue-team",
        "application/json",
    )
    assert "<secret>" in traced["inspectionData"]["response"]["body"]
    assert "hidden" not in repr(traced) + repr(server.history(ended["executionArn"]))


def test_a_function_keeps_its_settings_and_gives_no_credential_away(serve, tmp_path):
    (tmp_path / "talk.py").write_text(HANDLER)
    config = """
    [functions.talk]
    runtime = "python"
    handler = "talk.handler"
    [functions.talk.env]
    API_TOKEN = { env = "A" }
    BUCKET = { env = "B" }
    LICENCE = { env = "C", secret = true }
    SORT_KEY = "created_at"
    """
    server = serve(config=config, env={"A": "s3cr3t-é-one", "B": "lake-raw", "C": "s3cr3t-two"})
    function = "arn:aws:lambda:us-east-1:123456789012:function:talk"
    returned, raised = [server.execute(task(function, {"fail": it})) for it in (False, True)]
    assert output(returned) == {
        "API_TOKEN": "<secret>",
        "BUCKET": "lake-raw",
        "LICENCE": "<secret>",
        "SORT_KEY": "created_at",
    }
    assert "'BUCKET': '<secret>'" in failure(raised)[1]
    assert "'API_TOKEN': '<secret>', 'BUCKET': '<secret>'" in server.log.read_text()
    assert "s3cr3t" not in everything_shown(server, returned, raised)


def test_a_scheduler_that_quotes_a_job_in_its_refusal_gives_no_credential_away(serve, tmp_path):
    kubectl = tmp_path / "kubectl"
    kubectl.write_text(
        '#!/bin/sh\necho "denied the request: $(grep -o "s3cr3t[a-z-]*")" >&2; exit 1'
    )
    kubectl.chmod(0o755)
    config = """
    [queues.q]
    runner = "kubernetes"
    [jobs.train]
    image = "train"
    env = { API_TOKEN = { env = "A" } }
    """
    server = serve(config=config, env={"A": "s3cr3t-one", "PATH": f"{tmp_path}:{os.defpath}"})
    job = {"JobName": "test", "JobQueue": "q", "JobDefinition": "train"}
    ended = server.execute(task("batch:submitJob.sync", job))
    assert "denied the request: <secret>" in failure(ended)[1]
    assert "s3cr3t" not in everything_shown(server, ended)
