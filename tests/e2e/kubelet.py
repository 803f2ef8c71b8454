"""Stands in for a kubelet, which tests cannot have: it runs a pod's arguments as a plain process.

It tells the real API server what Kubernetes's documentation says that a kubelet would.
"""

import os
import re
import signal
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NODE = "stand-in"
PODS = "/api/v1/namespaces/default/pods"


def expand(text, variables):
    """`$(NAME)` is an earlier variable's value, and `$$` a dollar sign."""
    return re.sub(
        r"\$\$|\$\((\w+)\)", lambda it: variables.get(it[1], it[0][bool(not it[1]) :]), text
    )


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class StandInKubelet:
    def __init__(self, ask, folder):
        self.ask, self.folder = ask, folder
        self.processes, self.started, self.is_stopping = {}, [], False
        # Pods that it leaves to the test, as a node that has failed would.
        self.ignored = set()

        class Logs(BaseHTTPRequestHandler):
            def do_GET(self):
                text = (folder / f"{self.path.split('/')[3]}.log").read_bytes()
                self.send_response(200)
                self.send_header("Content-Length", str(len(text)))
                self.end_headers()
                self.wfile.write(text)

            def log_message(self, *_):
                pass

        self.logs = ThreadingHTTPServer(("127.0.0.1", 0), Logs)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "tls.crt", folder / "tls.key")
        self.logs.socket = tls.wrap_socket(self.logs.socket, server_side=True)
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.logs.server_port}},
        }
        ask("/api/v1/nodes", {"metadata": {"name": NODE}, "status": status})
        self.threads = [threading.Thread(target=it) for it in (self.logs.serve_forever, self.work)]
        for thread in self.threads:
            thread.start()

    def stop(self):
        self.is_stopping = True
        self.logs.shutdown()
        for thread in self.threads:
            thread.join()
        for name in self.processes:
            self.signal(name, signal.SIGKILL)

    def signal(self, name, number):
        process, *_ = self.processes[name]
        if process.poll() is None:
            os.killpg(process.pid, number)

    def work(self):
        while not self.is_stopping:
            time.sleep(0.15)
            # The API server may be away, and a pod may go at any moment.
            with suppress(OSError, HTTPException):
                for pod in self.ask(f"{PODS}?labelSelector=dandori/followed")["items"]:
                    if pod["metadata"]["name"] not in self.ignored:
                        self.tend(pod)

    def tend(self, pod):
        name, phase = pod["metadata"]["name"], pod["status"]["phase"]
        is_deleted = "deletionTimestamp" in pod["metadata"]
        if phase in ("Succeeded", "Failed") or (is_deleted and name not in self.processes):
            if is_deleted:
                self.ask(f"{PODS}/{name}?gracePeriodSeconds=0", method="DELETE")
            return
        if name not in self.processes:
            self.start(pod)
        process, began, started_at = self.processes[name]
        is_late = time.monotonic() - began > pod["spec"].get("activeDeadlineSeconds", 1e9)
        code = process.poll()
        if code is not None:
            ended = {"exitCode": code if code >= 0 else 128 - code, "finishedAt": now()}
            ended |= {"startedAt": started_at, "reason": "Error" if code else "Completed"}
            reason = {"reason": "DeadlineExceeded"} if is_late and code < 0 else {}
            self.report(name, "Failed" if code else "Succeeded", {"terminated": ended}, **reason)
        elif is_late or is_deleted:
            self.signal(name, signal.SIGTERM)
        elif phase == "Pending":
            self.report(name, "Running", {"running": {"startedAt": started_at}})

    def start(self, pod):
        metadata, [container] = pod["metadata"], pod["spec"]["containers"]
        name, variables = metadata["name"], {"PATH": os.environ["PATH"]}
        if "nodeName" not in pod["spec"]:
            self.ask(
                f"{PODS}/{name}/binding", {"metadata": {"name": name}, "target": {"name": NODE}}
            )
        for variable in container["env"]:
            if "valueFrom" in variable:
                kind, key = re.findall(
                    r"(\w+)\['(.*)'", variable["valueFrom"]["fieldRef"]["fieldPath"]
                )[0]
                variables[variable["name"]] = metadata[kind][key]
            else:
                variables[variable["name"]] = expand(variable.get("value", ""), variables)
        with (self.folder / f"{name}.log").open("wb") as log:
            process = subprocess.Popen(
                [expand(word, variables) for word in container["args"]],
                cwd=container["workingDir"],
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )
        self.processes[name] = process, time.monotonic(), now()
        self.started.append(metadata["labels"]["job-name"])

    def report(self, name, phase, state, **more):
        container = {"name": "job", "image": "none", "imageID": "", "state": state}
        status = {"phase": phase, "containerStatuses": [container], **more}
        self.ask(f"{PODS}/{name}/status", {"status": status}, "PATCH")
