"""Ways to get in besides the data folder's key, and changing them while the server runs."""

import base64
import json
import signal
from http.client import HTTPConnection

import boto3
import pytest
from conftest import ROLE, eventually
from teams import deeds, trail
from test_api import PASS, WAIT, refusal

MACHINES = "/api/v1/machines"
SIGN_IN = """
[server.sign_in]
groups = [
    { name = "orders", role = "operator", machines = ["orders-*"] },
    { name = "billing team", role = "admin", machines = ["billing"] },
    { name = "staff" },
]
"""


def as_person(server, user, groups, secret=None):
    """The headers that oauth2-proxy adds."""
    secret = secret or (server.folder / "proxy.secret").read_text().strip()
    basic = base64.b64encode(f"{user}:{secret}".encode()).decode()
    return {
        "Authorization": f"Basic {basic}",
        "X-Forwarded-User": user,
        "X-Forwarded-Groups": groups,
        "X-Forwarded-For": "198.51.100.1, 203.0.113.7",
    }


def test_a_person_has_each_groups_role_for_that_groups_machines(serve):
    server = serve(config=SIGN_IN)
    for name in ["billing", "orders-eu", "other"]:
        server.create(WAIT, name)

    def sees(headers):
        return [it["name"] for it in server.http(MACHINES, headers=headers)[1]["machines"]]

    def start(name, headers):
        return server.http(f"{MACHINES}/{name}/executions", {"name": "1"}, headers=headers)[0]

    ana = as_person(server, "ana@example.com", "unheard-of,orders, staff")
    assert sees(ana) == ["billing", "orders-eu", "other"]
    assert (start("orders-eu", ana), start("billing", ana)) == (200, 403)
    started, refused = trail(server, "who=ana")
    assert (started["who"], started["refused"], refused["refused"]) == (
        "user:ana@example.com",
        False,
        True,
    )
    assert started["address"] == "203.0.113.7 via 127.0.0.1"

    bo = as_person(server, "bo", "orders,billing team")
    assert sees(bo) == ["billing", "orders-eu"]
    assert server.http(f"{MACHINES}/orders-eu", method="DELETE", headers=bo)[0] == 403
    assert server.http(f"{MACHINES}/billing", method="DELETE", headers=bo)[0] == 204
    status, answer = server.http(MACHINES, headers=as_person(server, "cy", "visitors"))
    assert status == 403 and "no group" in answer["message"]

    # Other proxies send the secret in a header, and may pass on a token of their own.
    secret = (server.folder / "proxy.secret").read_text().strip()
    assert sees(bo | {"Authorization": "Bearer a.b.c", "X-Dandori-Proxy-Secret": secret})
    assert secret not in server.log.read_text()


def test_a_forged_proxy_header_gets_nobody_in(serve):
    server = serve(config=SIGN_IN + '[[server.keys]]\nfile = "viewer"')
    server.create(WAIT, "billing")
    forged = as_person(server, "ana", "billing team", secret="0" * 40)
    secret = (server.folder / "proxy.secret").read_text().strip()
    for change in [{}, {"Authorization": None}, {"X-Dandori-Proxy-Secret": server.key}]:
        assert server.http(MACHINES, headers=forged | change)[0] == 401
    call = forged | {"X-Amz-Target": "AWSStepFunctions.ListStateMachines"}
    assert server.http("/", {}, headers=call)[1]["__type"] == "UnrecognizedClientException"
    assert ["secret" in it["detail"] for it in trail(server, "who=unknown")] == [True] * 4

    # Nor does it raise a key's role, and the proxy's secret is no key.
    viewer = {"Authorization": f"Bearer {(server.folder / 'viewer').read_text().strip()}"}
    assert server.http(f"{MACHINES}/billing", method="DELETE", headers=forged | viewer)[0] == 403
    assert server.http(MACHINES, headers={"Authorization": f"Bearer {secret}"})[0] == 401

    # A proxy that adds to the client's header, and does not replace it, names two users.
    connection = HTTPConnection("127.0.0.1", server.port)
    connection.putrequest("GET", MACHINES)
    for name, value in [("X-Forwarded-User", "boss"), *as_person(server, "cy", "staff").items()]:
        connection.putheader(name, value)
    connection.endheaders()
    assert connection.getresponse().status == 401


def test_without_sign_in_no_header_names_anyone(server):
    headers = as_person(server, "ana", "staff", secret=server.key)
    assert server.http(MACHINES, headers=headers)[0] == 401


def test_a_key_is_rotated_with_no_restart_and_no_refused_request(serve):
    def entry(name):
        return f'[[server.keys]]\nfile = "{name}.key"\nrole = "operator"\n'

    def reload(config):
        before = server.log.read_text().count("reloaded")
        (server.folder / "dandori.toml").write_text(config)
        server.process.send_signal(signal.SIGHUP)
        eventually(lambda: server.log.read_text().count("reloaded") > before)

    server = serve(config=entry("old"))
    machine = server.create(PASS)
    old = server.client((server.folder / "old.key").read_text().strip())
    reload(entry("old") + entry("new"))
    new = server.client((server.folder / "new.key").read_text().strip())
    for each in [old, new]:
        each.start_execution(stateMachineArn=machine)
    reload(entry("new"))
    assert refusal(old.list_state_machines)["Code"] == "UnrecognizedClientException"
    new.start_execution(stateMachineArn=machine)
    assert [who for who, *_ in deeds(server, "action=Start")] == ["key:old", "key:new", "key:new"]

    (server.data / "key").unlink()
    reload(entry("new"))
    assert server.http(MACHINES)[0] == 401
    assert server.client((server.data / "key").read_text().strip()).list_state_machines()


def test_variables_give_a_key_that_a_suites_fixed_credentials_match(serve, dandori, tmp_path):
    variables = {"DANDORI_ACCESS_KEY_ID": "test", "DANDORI_SECRET_ACCESS_KEY": "test"}
    server = serve("--behind-proxy", "--host", "dandori", env=variables)
    suite = boto3.client("stepfunctions", endpoint_url=server.url)
    suite.create_state_machine(name="m", definition=json.dumps(PASS), roleArn=ROLE)
    assert deeds(server) == [("key:variables", "CreateStateMachine", "stateMachine:m")]
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "other"}
    wrong = boto3.client("stepfunctions", endpoint_url=server.url, **keys)
    assert refusal(wrong.list_state_machines)["Code"] == "InvalidSignatureException"
    elsewhere = ["--server", server.url, "--data", tmp_path / "other"]
    assert "stateMachine:m" in dandori("machines", "list", *elsewhere, env=variables).stdout


@pytest.mark.parametrize(
    "config, env, cause",
    [
        ("", {"DANDORI_ACCESS_KEY_ID": "test"}, "DANDORI_SECRET_ACCESS_KEY"),
        ('[[server.keys]]\nfile = "k"\nrole = "owner"', {}, "operator"),
        ('[[server.keys]]\nfile = "k"\nmachines = ["a-*, b-*"]', {}, "one name or pattern"),
    ],
)
def test_a_mistake_about_keys_stops_the_start(dandori, tmp_path, config, env, cause):
    (tmp_path / "dandori.toml").write_text(config)
    assert cause in dandori("serve", "--listen", "127.0.0.1:0", env=env, status=2).stderr


def test_a_function_answers_its_token_with_keys_that_are_not_the_servers(serve, tmp_path):
    (tmp_path / "callback.py").write_text(
        "import boto3\n"
        "def handler(event, _):\n"
        "    boto3.client('stepfunctions').send_task_success(taskToken=event['t'], output='7')\n"
    )
    server = serve()
    server.stop()
    (tmp_path / "dandori.toml").write_text(f"""
        [functions.callback]
        runtime = "python"
        handler = "callback.handler"
        [functions.callback.env]
        AWS_ENDPOINT_URL = "{server.url}"
        AWS_ACCESS_KEY_ID = "for-dynamodb"
        AWS_SECRET_ACCESS_KEY = "for-dynamodb"
        AWS_EC2_METADATA_DISABLED = "true"
    """)
    server.start()
    state = {"Type": "Task", "Resource": "arn:aws:states:::lambda:invoke.waitForTaskToken"}
    state["Parameters"] = {"FunctionName": "callback", "Payload": {"t.$": "$$.Task.Token"}}
    assert server.execute({"StartAt": "A", "States": {"A": state | {"End": True}}})["output"] == "7"
    assert deeds(server)[-1][:2] == ("function", "SendTaskSuccess")
