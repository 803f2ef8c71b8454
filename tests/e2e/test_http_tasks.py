"""`http:invoke` against small web servers on loopback."""

import base64
import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from workflows import output


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        site, url = self.server, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        site.paths.append(url.path)
        status = int(query.get("status", 200))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = {"method": self.command, "query": query, "headers": headers, "body": body}
        reply["target"], site.last = self.path, reply
        if url.path == "/token":
            site.token = f"token-{len(site.paths)}"
            reply = {"access_token": site.token, "expires_in": 3600}
        elif url.path == "/guarded" and headers["authorization"] != f"Bearer {site.token}":
            status = 401
        elif url.path == "/silent":
            site.closing.wait()
            return
        elif url.path == "/large":
            reply = "x" * 300_000
        self.send_response(302 if "to" in query else status)
        self.send_header("Location", query.get("to", ""))
        self.send_header("Content-Type", query.get("type", "application/json"))
        self.send_header("Content-Length", len(json.dumps(reply)))
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


@contextmanager
def website(tls=None):
    site = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    site.url, site.paths = f"http://127.0.0.1:{site.server_port}", []
    if tls:
        site.socket = tls.wrap_socket(site.socket, server_side=True)
        site.url = site.url.replace("http", "https")
    site.closing = threading.Event()
    threading.Thread(target=site.serve_forever, args=(0.01,)).start()
    try:
        yield site
    finally:
        site.closing.set()
        site.shutdown()
        site.server_close()


@pytest.fixture
def site():
    with website() as site:
        yield site


@pytest.fixture
def other_site():
    with website() as site:
        yield site


@pytest.fixture
def server(serve, site):
    hosts = f'hosts = ["{site.url}"]'
    return serve(
        env={"API_KEY": "k3y"},
        config=f"""
        [connections.basic]
        {hosts}
        auth = {{ type = "basic", username = "ann", password = "pw" }}
        body = {{ tenant = "ours" }}
        [connections.key]
        {hosts}
        auth = {{ type = "api-key", header = "x-api-key", value = {{ env = "API_KEY" }} }}
        query = {{ signature = "s3cret" }}
        timeout = 1
        [connections.oauth]
        {hosts}
        [connections.oauth.auth]
        type = "oauth"
        token_url = "{site.url}/token"
        client_id = "id"
        client_secret = "secret"
        """,
    )


def http_task(connection, url, method="GET", **fields):
    arn = f"arn:aws:events:us-east-1:123456789012:connection/{connection}/0123"
    parameters = {"ApiEndpoint": url, "Method": method, "Authentication": {"ConnectionArn": arn}}
    state = {"Type": "Task", "Resource": "arn:aws:states:::http:invoke", "End": True}
    return state | {"Parameters": parameters | fields}


@pytest.fixture
def invoke(server, site):
    def call(connection, path, method="GET", **fields):
        url = site.url + path if path.startswith("/") else path
        state = http_task(connection, url, method, **fields)
        ended = server.execute({"StartAt": "Call", "States": {"Call": state}})
        return json.loads(ended["output"]) if "output" in ended else ended

    return call


def test_a_request_merges_the_task_and_its_connection(invoke, site):
    result = invoke("basic", "/", "POST", RequestBody={"a": [1], "tenant": "theirs"})
    assert (result["StatusCode"], result["StatusText"]) == (200, "OK")
    assert result["Headers"]["content-type"] == ["application/json"]
    seen = site.last
    assert seen["headers"]["authorization"] == f"Basic {base64.b64encode(b'ann:pw').decode()}"
    assert json.loads(seen["body"]) == {"a": [1], "tenant": "ours"}

    invoke(
        "key",
        "/?a=1",
        "POST",
        QueryParameters={"b": "x y", "signature": "mine"},
        Headers={"X-Api-Key": "mine", "X-Trace": 5},
        RequestBody={"tags": ["a", "b"]},
        Transform={"RequestBodyEncoding": "URL_ENCODED"},
    )
    seen = site.last
    assert seen["query"] == {"a": "1", "b": "x y", "signature": "s3cret"}
    assert (seen["headers"]["x-api-key"], seen["headers"]["x-trace"]) == ("k3y", "5")
    assert parse_qsl(seen["body"]) == [("tags[0]", "a"), ("tags[1]", "b")]


def test_a_request_looks_as_it_does_from_aws(invoke):
    fields = {"QueryParameters": {"q": "a b+c"}, "RequestBody": {"f": "a b"}}
    form = {"Transform": {"RequestBodyEncoding": "URL_ENCODED"}, "Headers": {"Range": "bytes=5-"}}
    seen = invoke("oauth", "/", "POST", **fields, **form)["ResponseBody"]
    assert (seen["target"], seen["body"]) == ("/?q=a%20b%2Bc", "f=a%20b")
    assert seen["headers"]["range"] == "bytes=0-262144"


def test_a_response_of_a_binary_type_fails_even_if_it_is_text(invoke):
    for kind in ["application/octet-stream", "Image/svg", "audio/mpeg", "video/mp4"]:
        assert invoke("oauth", f"/?type={kind}")["error"] == "States.Runtime"
    assert invoke("oauth", "/?type=text/csv")["ResponseBody"].startswith("{")
    assert invoke("oauth", "/?type=image/png&status=404")["error"] == "States.Http.StatusCode.404"


def test_an_oauth_token_is_kept_until_it_is_turned_down(invoke, site):
    assert [invoke("oauth", "/guarded")["StatusCode"] for _ in range(2)] == [200, 200]
    site.token = "revoked"
    assert invoke("oauth", "/guarded")["StatusCode"] == 200
    assert site.paths == ["/token", "/guarded", "/guarded", "/guarded", "/token", "/guarded"]


def test_a_connection_reaches_only_its_hosts(invoke, site, other_site):
    assert invoke("key", f"/?to={site.url}/moved")["StatusCode"] == 200
    assert invoke("key", other_site.url)["error"] == "States.Http.AccessDenied"
    assert invoke("key", f"/?to={other_site.url}")["error"] == "States.Http.AccessDenied"
    assert other_site.paths == []


def certify(folder, name, *options):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    files = ["-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"]
    command = ["openssl", "req", "-x509", *key, *files, *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("trusted", "name", "problem"),
    [
        ("ours", "IP:127.0.0.1", None),
        ("theirs", "IP:127.0.0.1", "UnknownIssuer"),
        ("ours", "DNS:other.test", "not valid for name"),
    ],
)
def test_https_needs_a_certificate_that_is_trusted(serve, site, tmp_path, trusted, name, problem):
    certify(tmp_path, "ours")
    certify(tmp_path, "theirs")
    leaf = ["-addext", f"subjectAltName={name}", "-addext", "basicConstraints=CA:FALSE"]
    certify(tmp_path, "site", "-CA", "ours.pem", "-CAkey", "ours.key", *leaf)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "site.pem", tmp_path / "site.key")
    with website(tls) as secure:
        hosts = [url.split("//")[1] for url in (secure.url, site.url)]
        config = f'[connections.api]\nhosts = {hosts}\nheaders.x-api-key = "k3y"'
        server = serve(config=config, env={"SSL_CERT_FILE": str(tmp_path / f"{trusted}.pem")})

        def call(url):
            return server.execute({"StartAt": "Call", "States": {"Call": http_task("api", url)}})

        ended = call(secure.url)
        if problem:
            assert (ended["error"], secure.paths) == ("States.Http.Socket", [])
            assert problem in ended["cause"]
            return
        assert output(ended)["ResponseBody"]["headers"]["x-api-key"] == "k3y"
        # The other site is among the hosts, but not for plain HTTP.
        assert call(f"{secure.url}/?to={site.url}")["error"] == "States.Http.AccessDenied"
        assert site.paths == []


def test_failures_have_awss_names(invoke):
    assert invoke("basic", "/?status=429")["error"] == "States.Http.StatusCode.429"
    assert invoke("basic", "/large")["error"] == "States.DataLimitExceeded"
    assert invoke("unknown", "/")["error"] == "Events.ConnectionResource.ResourceNotFound"
    assert invoke("key", "/", Headers={"Host": "elsewhere"})["error"] == "States.Runtime"
    silent = invoke("key", "/silent")
    assert silent["error"] == "States.Http.Socket"
    assert "timed out" in silent["cause"]
    assert "s3cret" not in silent["cause"]


def test_test_state_traces_the_exchange_without_the_connections_secrets(server, site):
    def test(state, level):
        return server.client(inject_host_prefix=False).test_state(
            definition=json.dumps(state), roleArn="role", inspectionLevel=level, revealSecrets=True
        )

    url = f"{site.url}/?status=404"
    state = http_task("key", url, "POST", RequestBody={"a": 1})
    tested = test(state, "TRACE")
    assert tested["error"] == "States.Http.StatusCode.404"
    assert tested["inspectionData"]["request"] == {
        "protocol": "http",
        "method": "POST",
        "url": url,
        "headers": "[range: bytes=0-262144, content-type: application/json; charset=UTF-8]",
        "body": '{"a":1}',
    }
    response = tested["inspectionData"]["response"]
    assert (response["statusCode"], response["statusMessage"]) == ("404", "Not Found")
    assert json.loads(response["body"])["headers"]["x-api-key"] == "k3y"
    assert "request" not in test(state, "DEBUG")["inspectionData"]

    silent = http_task("basic", f"{site.url}/silent") | {"TimeoutSeconds": 1}
    assert test(silent, "INFO")["error"] == "States.Timeout"
