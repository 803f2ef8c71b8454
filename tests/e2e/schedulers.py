"""Real schedulers of the tests' own, on loopback: a one-node Slurm, and Kubernetes's API server.

Each has the lines of a `[queues.NAME]`, the `env` of a server that uses it, and a ledger of the
jobs that it was given, which owes nothing to Dandori.
"""

import getpass
import json
import os
import secrets
import shutil
import socket
import ssl
import subprocess
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from conftest import ROOT, eventually, free_port
from kubelet import StandInKubelet


class Local:
    """The local runner, which needs nothing."""

    queue, env = 'runner = "local"\nconcurrency = 16', {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass


class Daemons:
    """Processes that share a folder. Its path is short, since sockets are made in it."""

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="dandori-jobs-"))
        self.processes, self.commands, self.env = {}, {}, {}
        try:
            self.begin()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes.values()):
            process.kill()
            process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def spawn(self, name, *arguments):
        """Starts a daemon, by default as it was first started."""
        arguments = arguments or self.commands[name]
        self.commands.setdefault(name, arguments)
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                [name, *map(str, arguments)],
                cwd=self.folder,
                env=os.environ | self.env,
                stdout=log,
                stderr=log,
            )

    def until(self, probe):
        def check():
            for name, process in self.processes.items():
                assert process.poll() is None, (self.folder / f"{name}.log").read_text()[-2000:]
            return probe()

        eventually(check, 120)

    def run(self, *command, check=True):
        options = {"env": os.environ | self.env, "capture_output": True, "text": True}
        done = subprocess.run(command, cwd=self.folder, **options)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout


class Slurm(Daemons):
    """It has no accounting. A job in the partition `urgent` preempts those in `main`."""

    queue = 'runner = "slurm"\npartition = "main"'
    cpus = 32

    def begin(self):
        path = f"{os.environ['PATH']}:/usr/sbin"
        if not shutil.which("slurmctld", path=path):
            pytest.skip("needs Slurm: run tests/e2e/setup")
        folder, user = self.folder, getpass.getuser()
        self.node = socket.gethostname().split(".")[0]
        self.env = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": path}
        settings = {
            "ClusterName": "tests",
            "SlurmctldHost": f"{self.node}(127.0.0.1)",
            "SlurmctldPort": free_port(),
            "SlurmdPort": free_port(),
            "CommunicationParameters": "NoInAddrAny,NoCtldInAddrAny",
            "SlurmUser": user,
            "SlurmdUser": user,
            "AuthInfo": f"socket={folder}/munge.socket",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "spool",
            "SlurmctldPidFile": folder / "controller.pid",
            "SlurmdPidFile": folder / "node.pid",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU_Memory",
            "DefMemPerCPU": 200,
            "SlurmdParameters": "config_overrides",
            "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1",
            "MessageTimeout": 3,
            "ReturnToService": 2,
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "CANCEL",
            "JobAcctGatherType": "jobacct_gather/linux",
            "JobAcctGatherFrequency": "task=1",
            "JobAcctGatherParams": "OverMemoryKill",
            "JobCompType": "jobcomp/filetxt",
            "JobCompLoc": folder / "ended-jobs",
            "NodeName": f"{self.node} NodeAddr=127.0.0.1 CPUs={self.cpus} RealMemory=16000",
        }
        lines = [f"{key}={value}" for key, value in settings.items()]
        lines += ["PartitionName=main Nodes=ALL Default=YES PriorityTier=1"]
        lines += ["PartitionName=urgent Nodes=ALL PriorityTier=2"]
        (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
        (folder / "state").mkdir()
        (folder / "spool").mkdir()
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(secrets.token_bytes(128))
        files = [f"--{it}-file={folder}/munge.{it}" for it in ("key", "pid", "seed", "log")]
        self.spawn("munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
        self.until((folder / "munge.socket").exists)
        self.spawn("slurmctld", "-D")
        self.spawn("slurmd", "-D")
        self.until(self.is_idle)

    def __exit__(self, *_):
        try:
            if "slurmd" in self.processes:
                self.come_back()
                self.run("scancel", "--me")
                eventually(lambda: not self.unfinished(), 60)
        finally:
            super().__exit__()

    def is_idle(self):
        return set(self.run("sinfo", "-h", "-o", "%t", check=False).split()) == {"idle"}

    def go_away(self):
        self.processes["slurmctld"].terminate()
        self.processes["slurmctld"].wait(60)

    def come_back(self, *options):
        if self.processes["slurmctld"].poll() is not None:
            self.spawn("slurmctld", "-D", *options)
            self.until(lambda: "UP" in self.run("scontrol", "ping", check=False))

    def unfinished(self):
        return self.run("squeue", "--all", "-h", "-o", "%j").split()

    def submitted(self):
        """The name of each job that has ended, once for each time that it was submitted."""
        lines = (self.folder / "ended-jobs").read_text().splitlines()
        return [line.split(" Name=")[1].split()[0] for line in lines]


class Kubernetes(Daemons):
    """The API server and the Job controller are real. The kubelet is a stand-in."""

    queue = 'runner = "kubernetes"\nnamespace = "default"'

    def begin(self):
        path = f"{ROOT}/.venv/kubernetes/bin:{os.environ['PATH']}"
        if not shutil.which("kube-apiserver", path=path):
            pytest.skip("needs Kubernetes's programs: run tests/e2e/setup with micromamba")
        folder, self.token, port = self.folder, secrets.token_hex(16), free_port()
        self.url, etcd = f"https://127.0.0.1:{port}", f"http://127.0.0.1:{free_port()}"
        self.env = {
            "PATH": path,
            "KUBECONFIG": str(folder / "kubeconfig"),
            "KUBECACHEDIR": str(folder / "cache"),
        }
        key = ["-newkey", "rsa:2048", "-nodes", "-keyout", "tls.key", "-out", "tls.crt"]
        name = ["-subj", "/CN=tests", "-addext", "subjectAltName=IP:127.0.0.1"]
        self.run("openssl", "req", "-x509", *key, *name)
        self.tls = ssl.create_default_context(cafile=folder / "tls.crt")
        (folder / "tokens.csv").write_text(f"{self.token},tests,1,system:masters\n")
        self.write_kubeconfig()
        peers = f"http://127.0.0.1:{free_port()}"
        self.spawn(
            "etcd",
            *[f"--{it}-client-urls={etcd}" for it in ("listen", "advertise")],
            *[f"--{it}-peer-urls={peers}" for it in ("listen", "initial-advertise")],
            f"--initial-cluster=default={peers}",
        )
        settings = {
            "etcd-servers": etcd,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": port,
            "tls-cert-file": "tls.crt",
            "tls-private-key-file": "tls.key",
            "token-auth-file": "tokens.csv",
            "service-account-issuer": "tests",
            "service-account-key-file": "tls.key",
            "service-account-signing-key-file": "tls.key",
            "service-cluster-ip-range": "10.0.0.0/24",
            "endpoint-reconciler-type": "none",
            "disable-admission-plugins": "ServiceAccount",
            "kubelet-preferred-address-types": "InternalIP",
        }
        self.spawn("kube-apiserver", *[f"--{key}={value}" for key, value in settings.items()])
        self.until(self.is_ready)
        self.spawn(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig",
            "--controllers=job,garbagecollector",
            "--leader-elect=false",
            "--secure-port=0",
        )
        self.kubelet = StandInKubelet(self.ask, folder)

    def write_kubeconfig(self):
        """Its token comes from a plugin, as on the clouds' clusters."""
        version = "client.authentication.k8s.io/v1"
        answer = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": self.token}}
        plugin = {"apiVersion": version, "interactiveMode": "Never", "command": "echo"}
        cluster = {"server": self.url, "certificate-authority": str(self.folder / "tls.crt")}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "tests", "cluster": cluster}],
            "users": [{"name": "tests", "user": {"exec": plugin | {"args": [json.dumps(answer)]}}}],
            "contexts": [{"name": "tests", "context": {"cluster": "tests", "user": "tests"}}],
            "current-context": "tests",
        }
        (self.folder / "kubeconfig").write_text(json.dumps(config))

    def __exit__(self, *_):
        if hasattr(self, "kubelet"):
            self.kubelet.stop()
        super().__exit__()

    def ask(self, path, body=None, method=None):
        kind = "strategic-merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": f"application/{kind}"}
        data = body and json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        with urllib.request.urlopen(request, context=self.tls, timeout=30) as response:
            return json.load(response)

    def is_ready(self):
        try:
            return self.ask("/api/v1/namespaces/default")
        except OSError:
            return False

    def go_away(self):
        self.processes["kube-apiserver"].kill()
        self.processes["kube-apiserver"].wait()

    def come_back(self):
        if self.processes["kube-apiserver"].poll() is not None:
            self.spawn("kube-apiserver")
            self.until(self.is_ready)

    def pods(self):
        return self.ask("/api/v1/namespaces/default/pods")["items"]

    def unfinished(self):
        pods = [it for it in self.pods() if it["status"]["phase"] in ("Pending", "Running")]
        return [pod["metadata"]["labels"]["job-name"] for pod in pods]

    def submitted(self):
        """The name of the Job of each pod that was ever started."""
        return list(self.kubelet.started)
