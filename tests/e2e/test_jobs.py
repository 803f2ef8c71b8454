"""`batch:submitJob` on the server's own queues: one contract, and then what is each runner's own.

JOB_KILLS=30 and JOB_MAP_ITEMS=1000 make the last two tests longer.
"""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from conftest import BINARY, eventually
from kubelet import PODS
from postgres import Postgres
from schedulers import Kubernetes, Local, Slurm
from workflows import failure, one_state, output, task

PATIENCE = 90
SCHEDULERS = {"local": Local, "slurm": Slurm, "kubernetes": Kubernetes}
everywhere = pytest.mark.parametrize("site", SCHEDULERS, indirect=True)
on_clusters = pytest.mark.parametrize("site", ["slurm", "kubernetes"], indirect=True)
on_slurm = pytest.mark.parametrize("site", ["slurm"], indirect=True)
on_kubernetes = pytest.mark.parametrize("site", ["kubernetes"], indirect=True)
on_this_machine = pytest.mark.parametrize("site", ["local"], indirect=True)

JOB = """
image = "tests"
container = {{ workingDir = "{folder}" }}
code = "{folder}"
command = ["sh", "-c", "Ref::script", "sh", "Ref::word"]
parameters = {{ word = "default" }}
variables = ["DRIVE"]
env = {{ MODE = "fast", KEY = {{ env = "TEST_KEY" }} }}
"""
# Notes its start and its process, and then waits for the file `go`.
WAITS = """
echo $AWS_BATCH_JOB_ID >> starts; echo "waiting as $1"; echo $$ > $1.new; mv $1.new $1.pid
until [ -e go ]; do sleep 0.1; done
"""


def submit(script, word=None, resource="batch:submitJob.sync", fields=None, **more):
    parameters = {"script": script} | ({} if word is None else {"word": word})
    given = {"JobName": "test", "JobQueue": "q", "JobDefinition": "sh", "Parameters": parameters}
    return task(resource, given | more, **fields or {})


def named(name, definition):
    return {"StartAt": name, "States": {name: definition["States"]["Only"]}}


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[-1][0] != "Z"
    except OSError:
        return False


class Site:
    """A server with the queue `q` and the jobs `sh` and `hasty`, which work in `folder`."""

    def __init__(self, scheduler, serve, folder):
        self.scheduler, self.folder = scheduler, folder
        job = JOB.format(folder=folder)
        self.config = f"[queues.q]\n{scheduler.queue}\n[jobs.sh]{job}[jobs.hasty]{job}timeout = 2\n"
        self.env = scheduler.env | {"TEST_KEY": "hunter2-hunter2", "SQUEUE_PARTITION": "urgent"}
        self.server = serve(config=self.config, env=self.env)

    def begin(self, definition):
        return self.server.begin(self.server.create(definition))

    def wait(self, execution):
        return self.server.wait(execution, PATIENCE)

    def failed_job(self, execution):
        error, cause = failure(self.wait(execution))
        assert error == "States.TaskFailed", cause
        return json.loads(cause)

    def jobs(self, execution=None):
        query = f"&execution={execution}" if execution else ""
        status, answer = self.server.http(f"/api/v1/jobs?logs=true{query}")
        assert status == 200, answer
        return answer

    def job_when(self, execution, status):
        def found():
            return [it for it in self.jobs(execution)["jobs"] if it["status"] == status]

        return eventually(found, PATIENCE)[0]

    def pid(self, word):
        eventually((self.folder / f"{word}.pid").exists, PATIENCE)
        return int((self.folder / f"{word}.pid").read_text())

    def lines(self, name):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def go(self):
        (self.folder / "go").touch()


@pytest.fixture(scope="module")
def schedulers():
    """Starts each scheduler when it is first asked for."""
    started = {}
    with ExitStack() as stack:

        def get(name):
            if name not in started:
                started[name] = stack.enter_context(SCHEDULERS[name]())
            return started[name]

        yield get


@pytest.fixture
def site(request, schedulers, serve, tmp_path):
    site = Site(schedulers(request.param), serve, tmp_path)
    yield site
    site.go()
    getattr(site.scheduler, "come_back", lambda: None)()


@everywhere
def test_success_failure_timeout_and_arrays_are_as_on_batch(site):
    text = "-x $(KEY) $$ `touch hacked`; 'a' \"b\"\n#SBATCH --array=1-9\né,%a=\\"
    show = "import json, os, sys; json.dump([sys.argv[1], dict(os.environ)], open('seen', 'w'))"
    resources = [{"Type": "VCPU", "Value": "2"}, {"Type": "MEMORY", "Value": "300"}]
    overrides = {
        "Environment": [{"Name": "DRIVE", "Value": text}],
        "ResourceRequirements": resources,
    }
    script = f'{sys.executable} -c "{show}" "$1"; echo out $KEY; echo err >&2'
    good = site.begin(submit(script, text, ContainerOverrides=overrides))
    colon = site.begin(submit('test "$1" = :', ":"))
    rules = [{"OnExitCode": "2", "Action": "EXIT"}]
    script = "echo try $AWS_BATCH_JOB_ATTEMPT; exit $AWS_BATCH_JOB_ATTEMPT"
    bad = site.begin(submit(script, RetryStrategy={"Attempts": 5, "EvaluateOnExit": rules}))
    slow = site.begin(submit(WAITS, "slow", JobDefinition="hasty:1", RetryStrategy={"Attempts": 2}))
    script = """
    echo $AWS_BATCH_JOB_ID $AWS_BATCH_JOB_ARRAY_INDEX/$AWS_BATCH_JOB_ARRAY_SIZE >> $1
    echo child $AWS_BATCH_JOB_ARRAY_INDEX
    test $AWS_BATCH_JOB_ARRAY_INDEX$AWS_BATCH_JOB_ATTEMPT != 11
    """
    array = {"ArrayProperties": {"Size": 3}}
    mended = site.begin(submit(script, "mended", RetryStrategy={"Attempts": 2}, **array))
    broken = site.begin(submit(script, "broken", **array))

    job = output(site.wait(good))
    assert (job["Status"], job["Container"]["ExitCode"], job["JobName"]) == ("SUCCEEDED", 0, "test")
    assert job["JobQueue"] == "arn:aws:batch:us-east-1:123456789012:job-queue/q"
    assert job["Container"]["ResourceRequirements"] == resources
    assert job["CreatedAt"] - 2000 <= job["StartedAt"] <= job["StoppedAt"]
    assert "hunter2" not in str(site.server.history(good))
    word, variables = json.loads((site.folder / "seen").read_text())
    assert word == text and not (site.folder / "hacked").exists()
    expected = {"DRIVE": text, "MODE": "fast", "KEY": "hunter2-hunter2", "AWS_BATCH_JQ_NAME": "q"}
    expected |= {"AWS_BATCH_JOB_ID": job["JobId"], "AWS_BATCH_JOB_ATTEMPT": "1"}
    assert variables.items() >= expected.items()
    assert not {"TEST_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_BATCH_JOB_ARRAY_INDEX"} & set(variables)
    if isinstance(site.scheduler, Slurm):
        assert (variables["SLURM_CPUS_PER_TASK"], variables["SLURM_MEM_PER_NODE"]) == ("2", "300")
    assert site.job_when(good, "SUCCEEDED")["log"] == "out <secret>\nerr\n"
    output(site.wait(colon))

    job = site.failed_job(bad)
    assert [attempt["Container"]["ExitCode"] for attempt in job["Attempts"]] == [1, 2]
    assert (job["Status"], job["StatusReason"]) == ("FAILED", "Essential container in task exited")
    kept = site.job_when(bad, "FAILED")
    assert (kept["log"], kept["reason"], kept["attempt"]) == ("try 2\n", "Exit code 2", 2)

    job = site.failed_job(slow)
    assert [it["StatusReason"] for it in job["Attempts"]] == [
        "Job attempt duration exceeded timeout"
    ]
    assert not is_alive(site.pid("slow"))

    job = output(site.wait(mended))
    assert job["ArrayProperties"]["StatusSummary"]["SUCCEEDED"] == 3
    assert sorted(site.lines("mended")) == [f"{job['JobId']}:{n} {n}/3" for n in (0, 1, 1, 2)]
    job = site.failed_job(broken)
    assert job["StatusReason"] == "Array Child Job failed"
    assert job["ArrayProperties"]["StatusSummary"].items() >= {"SUCCEEDED": 2, "FAILED": 1}.items()
    kept = site.job_when(broken, "FAILED")
    assert (kept["reason"], kept["log"]) == ("Child 1: Exit code 1", "child 1\n")


@everywhere
def test_a_stop_a_timeout_and_a_failed_sibling_cancel_the_job(site):
    stopped = site.begin(submit(WAITS, "stopped"))
    waits = WAITS.replace("$1", "child$AWS_BATCH_JOB_ARRAY_INDEX")
    array = site.begin(submit(waits, ArrayProperties={"Size": 2}))
    fails = named("Fails", submit("until [ -e sibling.pid ]; do sleep 0.1; done; exit 1"))
    branches = [named("Waits", submit(WAITS, "sibling")), fails]
    both = site.begin(one_state({"Type": "Parallel", "Branches": branches}))
    late = site.begin(submit(WAITS, "late", fields={"TimeoutSeconds": 3}))
    pids = [site.pid(word) for word in ("stopped", "child0", "child1", "sibling")]

    eventually(lambda: site.job_when(stopped, "RUNNING")["log"] == "waiting as stopped\n")
    assert stopped in [job["execution_arn"] for job in site.jobs()["jobs"]]
    for execution in (stopped, array):
        site.server.sfn.stop_execution(executionArn=execution)
    assert failure(site.wait(both))[0] == "States.TaskFailed"
    assert site.wait(late)["error"] == "States.Timeout"
    for execution in (array, both, late):
        site.job_when(execution, "CANCELLED")
    assert site.job_when(stopped, "CANCELLED")["log"].startswith("waiting as stopped\n")
    pids += [int(line) for line in site.lines("late.pid")]
    eventually(lambda: not any(map(is_alive, pids)), PATIENCE)
    assert site.jobs()["jobs"] == []


@on_this_machine
def test_a_stop_kills_a_program_that_outlasts_its_wrapper(site):
    (site.folder / "stubborn.sh").write_text(f"trap '' TERM{WAITS}")
    execution = site.begin(submit("sh stubborn.sh stubborn; echo done"))
    pid = site.pid("stubborn")
    site.server.sfn.stop_execution(executionArn=execution)
    site.job_when(execution, "CANCELLED")
    site.server.kill()
    eventually(lambda: not is_alive(pid), PATIENCE)


@everywhere
def test_jobs_are_found_again_after_a_kill_even_if_no_task_waits(site):
    awaited = site.begin(submit(WAITS, "awaited"))
    script = WAITS + "echo $AWS_BATCH_JOB_ATTEMPT >> attempts; test $AWS_BATCH_JOB_ATTEMPT = 2"
    detached = site.begin(
        submit(script, "detached", "batch:submitJob", RetryStrategy={"Attempts": 3})
    )
    answer = output(site.wait(detached))
    assert answer["JobArn"].endswith(f":job/{answer['JobId']}") and answer["JobName"] == "test"
    site.pid("awaited"), site.pid("detached")
    listed = {job["id"]: job["execution_arn"] for job in site.jobs()["jobs"]}
    assert listed[answer["JobId"]] == detached
    assert site.job_when(detached, "RUNNING")["state"] is None
    site.server.stop()
    site.server.start()
    site.server.kill()
    site.go()
    site.server.start()
    job = output(site.wait(awaited))
    eventually(lambda: not site.jobs()["jobs"], PATIENCE)
    assert site.lines("attempts") == ["1", "2"]
    assert Counter(site.lines("starts")) == {job["JobId"]: 1, answer["JobId"]: 2}


@on_clusters
def test_a_restart_of_the_scheduler_fails_nothing(site):
    running, stopped = [site.begin(submit(WAITS, word)) for word in ("running", "stopped")]
    site.pid("running")
    pid = site.pid("stopped")
    site.scheduler.go_away()
    meanwhile = site.begin(submit(WAITS, "meanwhile"))
    site.server.sfn.stop_execution(executionArn=stopped)
    eventually(lambda: site.server.http("/api/v1/jobs")[1]["queues"][0]["trouble"], PATIENCE)
    site.scheduler.come_back()
    eventually(lambda: not is_alive(pid), PATIENCE)
    site.go()
    output(site.wait(running)), output(site.wait(meanwhile))
    assert len(site.lines("starts")) == 3 and site.jobs()["queues"][0]["trouble"] is None


@on_slurm
def test_an_outcome_is_known_when_slurm_has_forgotten_the_job(site):
    good, bad = [site.begin(submit(f"{WAITS} exit $1", code)) for code in ("0", "7")]
    site.job_when(good, "RUNNING"), site.job_when(bad, "RUNNING")
    site.server.kill()
    site.go()
    eventually(lambda: not site.scheduler.unfinished(), PATIENCE)
    site.scheduler.go_away()
    site.scheduler.come_back("-c")
    assert site.scheduler.run("squeue", "-h", "--states=all") == ""
    site.server.start()
    output(site.wait(good))
    assert site.failed_job(bad)["Container"]["ExitCode"] == 7
    assert len(site.lines("starts")) == 2


@on_slurm
@pytest.mark.parametrize("answer", ["is late", "is lost"])
def test_a_job_is_submitted_once_if_the_answer_of_sbatch(site, answer):
    real = shutil.which("sbatch", path=site.env["PATH"])
    if answer == "is late":
        script = f'touch called; sleep 2; exec {real} "$@"'
    else:
        script = f'{real} --hold "$@" > called; echo "Socket timed out on send/recv" >&2; exit 1'
    wrap(site, "sbatch", script)
    execution = site.begin(submit("true"))
    eventually((site.folder / "called").exists)
    site.server.kill()
    site.server.start()
    if answer == "is lost":
        held = site.job_when(execution, "RUNNABLE")["scheduler_id"]
        site.scheduler.run("scontrol", "release", held)
    job = output(site.wait(execution))
    names = site.scheduler.run("squeue", "-h", "--states=all", "-o", "%j")
    assert names.count(job["JobId"]) == 1


def wrap(site, program, script):
    """Starts the server again with a script in the place of a program."""
    path = site.folder / "bin" / program
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    site.server.kill()
    site.server.env = site.env | {"PATH": f"{path.parent}:{site.env['PATH']}"}
    site.server.start()


def reasons(job):
    return [
        it["Container"].get("Reason", it["StatusReason"]).split(":")[0] for it in job["Attempts"]
    ]


RETRY_LOST_HOSTS = {
    "Attempts": 3,
    "EvaluateOnExit": [
        {"OnStatusReason": "Host EC2*", "Action": "RETRY"},
        {"OnReason": "*", "Action": "EXIT"},
    ],
}


@on_slurm
def test_slurm_tells_preemption_a_lost_node_and_memory_apart(site):
    slurm = site.scheduler
    hungry = f"{sys.executable} -c 'import time; x = b\"x\" * 150_000_000; time.sleep(60)'"
    script = (
        f"[ $AWS_BATCH_JOB_ATTEMPT = 3 ] && exec {hungry}; set -- try$AWS_BATCH_JOB_ATTEMPT{WAITS}"
    )
    small = {"ResourceRequirements": [{"Type": "MEMORY", "Value": "50"}]}
    execution = site.begin(submit(script, RetryStrategy=RETRY_LOST_HOSTS, ContainerOverrides=small))
    site.pid("try1")
    slurm.run("sbatch", "-p", "urgent", "-c", str(slurm.cpus), "--wrap", "true")
    site.pid("try2")
    slurm.run("scontrol", "update", f"NodeName={slurm.node}", "State=DOWN", "Reason=test")
    slurm.run("scontrol", "update", f"NodeName={slurm.node}", "State=RESUME")
    assert reasons(site.failed_job(execution)) == ["Preempted", "NodeLost", "OutOfMemoryError"]

    huge = site.begin(submit("true", ContainerOverrides={"Memory": 99_000_000}))
    assert "Memory specification can not be" in site.failed_job(huge)["Container"]["Reason"]


@on_kubernetes
def test_kubernetes_tells_preemption_a_lost_node_and_memory_apart(site):
    cluster, kubelet = site.scheduler, site.scheduler.kubelet
    script = f"set -- try$AWS_BATCH_JOB_ATTEMPT{WAITS}"
    needs = [{"Type": it, "Value": "4"} for it in ("VCPU", "MEMORY", "GPU")]
    more = {
        "RetryStrategy": RETRY_LOST_HOSTS,
        "ContainerOverrides": {"ResourceRequirements": needs},
    }
    execution = site.begin(submit(script, **more))

    def take_over(attempt):
        """The name of that attempt's pod, which the stand-in then leaves alone."""
        site.pid(f"try{attempt}")
        [pod] = eventually(lambda: [it for it in cluster.pods() if is_running(it, attempt)])
        kubelet.ignored.add(name := pod["metadata"]["name"])
        kubelet.signal(name, signal.SIGSTOP)
        limits = {"memory": "4Mi", "nvidia.com/gpu": "4"}
        resources = pod["spec"]["containers"][0]["resources"]
        assert resources == {"limits": limits, "requests": limits | {"cpu": "4"}}
        return name

    def is_running(pod, attempt):
        is_ours = pod["metadata"]["labels"]["job-name"].endswith(f"{job_id}-0-{attempt}")
        return is_ours and pod["status"]["phase"] == "Running"

    job_id = site.job_when(execution, "RUNNING")["id"]
    # The first pod comes and goes while nobody looks, and only an event tells why.
    name = take_over(1)
    site.server.kill()
    pod = {"kind": "Pod", "name": name, "namespace": "default"}
    event = {"metadata": {"name": name}, "involvedObject": pod, "reason": "Preempted"}
    cluster.ask("/api/v1/namespaces/default/events", event)
    kubelet.report(name, "Failed", {"terminated": {"exitCode": 143}})
    cluster.ask(f"{PODS}/{name}?gracePeriodSeconds=0", method="DELETE")
    eventually(lambda: name not in str(cluster.pods()), PATIENCE)
    site.server.start()

    lost = take_over(2)
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByTaintManager"}
    cluster.ask(f"{PODS}/{lost}/status", {"status": {"conditions": [condition]}}, "PATCH")
    cluster.ask(f"{PODS}/{lost}", method="DELETE")
    kubelet.report(take_over(3), "Failed", {"terminated": {"exitCode": 137, "reason": "OOMKilled"}})
    assert reasons(site.failed_job(execution)) == ["Preempted", "NodeLost", "OutOfMemoryError"]
    kubelet.report(lost, "Failed", {"terminated": {"exitCode": 137}})


@on_slurm
def test_another_node_takes_a_job_over(site, serve):
    with Postgres() as postgres:
        url = postgres.create()
        config = site.config.replace("[jobs.sh]", f'folder = "{site.folder}/shared"\n[jobs.sh]')
        options = {"env": site.env | postgres.env, "config": config}
        first = site.server = serve("--database", url, folder=site.folder / "first", **options)
        kept, stopped = [site.begin(submit(WAITS, word)) for word in ("kept", "stopped")]
        site.pid("kept")
        pid = site.pid("stopped")
        site.server = serve("--database", url, folder=site.folder / "second", **options)
        first.kill()
        site.server.sfn.stop_execution(executionArn=stopped)
        eventually(lambda: not is_alive(pid), PATIENCE)
        site.go()
        output(site.wait(kept))
        assert len(site.lines("starts")) == 2
        site.server.kill()


@on_this_machine
def test_a_workflow_gets_only_what_the_entry_allows(site):
    preload = {"Environment": [{"Name": "LD_PRELOAD", "Value": "x"}]}
    for more, said in [
        ({"ContainerOverrides": preload}, "may not set LD_PRELOAD"),
        ({"ContainerOverrides": {"Command": ["touch", "hacked"]}}, "may not replace the command"),
        ({"JobDefinition": "other"}, "no [jobs.other]"),
        ({"Parameters": {}}, "no value for script"),
        ({"Timeout": {"AttemptDurationSeconds": 5}}, "at least 60"),
    ]:
        error, cause = failure(site.wait(site.begin(submit("true", **more))))
        assert error == "Batch.ClientException" and said in cause
    error, cause = failure(site.wait(site.begin(submit("true", JobQueue="elsewhere"))))
    assert error == "States.Permissions" and "[queues]" in cause


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ('[queues.q]\nrunner = "local"\npartition = "a"', "has no use for `partition`"),
        ('[queues.q]\nrunner = "slurm"\noptions = ["-p", "a"]', "long form"),
        ('[queues.q]\nrunner = "slurm"\noptions = ["--wait"]', "cannot follow"),
        ("[jobs.j]", "needs `command"),
        ('[jobs.j]\ncommand = ["a"]\nvariables = ["AWS_BATCH_JOB_ID"]', "reserved"),
        ('[jobs.j]\ncommand = ["a"]\nenv = { "A=B" = "c" }', "not the name of a variable"),
    ],
)
def test_a_configuration_that_cannot_work_is_refused(dandori, tmp_path, config, said):
    (tmp_path / "dandori.toml").write_text(config)
    (tmp_path / "a.asl.json").write_text(json.dumps(one_state({"Type": "Pass"})))
    assert said in dandori("run", "a.asl.json", status=2).stderr


def test_local_jobs_wait_for_a_slot_and_the_command_line_lists_them(serve, dandori, tmp_path):
    local = Local()
    local.queue = 'runner = "local"\nconcurrency = 1'
    site = Site(local, serve, tmp_path)
    first = site.server.begin(site.server.create(submit(WAITS, "first"), "drives"), name="one")
    site.job_when(first, "RUNNING")
    second = site.begin(submit(WAITS, "second"))
    site.job_when(second, "SUBMITTED")
    site.server.kill()
    site.server.start()
    shown = dandori("jobs", "--logs").stdout
    assert shown.splitlines()[1].split() == ["q", "local", "1", "1"]
    assert "drives:one" in shown and "waiting as first" in shown and len(site.lines("starts")) == 1
    assert "1 of 2" in dandori("jobs", "--limit", "1").stdout
    assert "no queue named" in dandori("jobs", "--queue", "gpu", status=2).stderr
    site.go()
    output(site.wait(first)), output(site.wait(second))
    assert json.loads(dandori("jobs", "drives:one", "--logs", "--json").stdout) == site.jobs(first)


@on_this_machine
def test_an_interrupted_run_leaves_no_job_behind(site):
    (site.folder / "a.asl.json").write_text(json.dumps(submit(WAITS, "run")))
    command = [BINARY, "run", "a.asl.json", "--data", "other"]
    with subprocess.Popen(command, cwd=site.folder, env=os.environ | site.env) as run:
        pid = site.pid("run")
        run.send_signal(signal.SIGINT)
        assert run.wait(PATIENCE) == 1 and not is_alive(pid)


@everywhere
def test_kills_of_the_server_leave_each_job_once_and_no_orphan(site):
    """Each round starts jobs, stops some that would never end, and kills the server meanwhile."""
    chance, kept, stopped = random.Random(), [], []
    short = site.server.create(submit("echo $AWS_BATCH_JOB_ID >> starts"))
    endless = site.server.create(submit(WAITS.replace("$1", "$AWS_BATCH_JOB_ID")))
    for _ in range(int(os.environ.get("JOB_KILLS", "3"))):
        stopped.append(site.server.begin(endless))
        kept += [site.server.begin(short) for _ in range(3)]
        # From the middle of a submission to after the short jobs' ends.
        time.sleep(0.002 * 1000 ** chance.random())
        is_stopped_first = chance.random() < 0.5
        if is_stopped_first:
            site.server.sfn.stop_execution(executionArn=stopped[-1])
        site.server.kill()
        site.server.start()
        if not is_stopped_first:
            site.server.sfn.stop_execution(executionArn=stopped[-1])

    ids = [output(site.wait(execution))["JobId"] for execution in kept]
    eventually(lambda: not site.jobs()["jobs"], PATIENCE)
    cancelled = [job["id"] for execution in stopped for job in site.jobs(execution)["jobs"]]
    if not isinstance(site.scheduler, Local):
        eventually(lambda: not site.scheduler.unfinished(), PATIENCE)
        submitted = Counter(site.scheduler.submitted())
        assert all(submitted[f"dandori-{it}-0-1"] == 1 for it in ids)
        assert all(submitted[f"dandori-{it}-0-1"] <= 1 for it in cancelled)
    pids = [int(path.read_text()) for path in site.folder.glob("*.pid")]
    eventually(lambda: not any(map(is_alive, pids)), PATIENCE)
    starts = Counter(site.lines("starts"))
    assert set(starts.values()) == {1} and set(ids) <= set(starts) <= {*ids, *cancelled}
    print(f"{len(ids)} jobs ran once; {len(pids)} of {len(stopped)} stopped ones had started")


@on_slurm
def test_a_map_of_jobs_is_followed_by_one_query_a_second(site):
    real = shutil.which("squeue", path=site.env["PATH"])
    wrap(site, "squeue", f'date +%s >> queries; exec {real} "$@"')
    count = int(os.environ.get("JOB_MAP_ITEMS", "40"))
    child = submit("echo $1 >> starts; test $(($1 % 10)) != 3")
    child["States"]["Only"]["Parameters"]["Parameters"]["word.$"] = "$"
    child["States"]["Only"]["OutputPath"] = "$.Status"
    mode = {"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "STANDARD"}}
    state = {"Type": "Map", "ItemProcessor": named("Job", child) | mode, "ResultPath": None}
    machine = site.server.create(one_state(state | {"ToleratedFailurePercentage": 10}))
    began = time.monotonic()
    execution = site.server.begin(machine, list(range(count)))
    output(site.server.wait(execution, PATIENCE + count))
    took = time.monotonic() - began

    [run] = site.server.http(f"/api/v1/executions/{execution}/map-runs")[1]["map_runs"]
    assert (run["items"]["succeeded"], run["items"]["failed"]) == (count * 9 // 10, count // 10)
    assert sorted(map(int, site.lines("starts"))) == list(range(count))
    queries = Counter(site.lines("queries"))
    assert max(queries.values()) <= 2 and queries.total() <= took + 1
    print(
        f"{count} jobs in {took:.1f} s: {queries.total()} queries, {max(queries.values())} a second"
    )
