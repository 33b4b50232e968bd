#!/usr/bin/env python3
"""Runs each line of a file as a shell command, on resources from offerd.

The commands run on this machine, with the agent's hostname in $AGENT, so a line such as
`ssh "$AGENT" make` runs where the resources are. The numbers of finished lines are appended to
FILE.done. After a crash, start it again: a command that was under way runs again.
"""

import argparse
import http.client
import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any


class RefusedError(Exception):
    """offerd answered with a problem document."""

    def __init__(self, problem: dict[str, Any]) -> None:
        super().__init__(problem["detail"])
        self.code: str = problem["code"]


def call(method: str, path: str, body: object = None) -> Any:
    """Tries until offerd answers. Every call that this scheduler makes is safe to repeat."""
    url = os.environ.get("OFFERD_URL", "http://127.0.0.1:5050").rstrip("/") + path
    token = os.environ.get("OFFERD_TOKEN")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    data = None if body is None else json.dumps(body).encode()
    while True:
        try:
            request = urllib.request.Request(url, data, headers, method=method)
            with urllib.request.urlopen(request, timeout=30) as reply:
                return json.loads(reply.read() or "null")
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError) and error.code < 500:
                raise RefusedError(json.load(error)) from None
            print(f"{url}: {error}; trying again", file=sys.stderr)
            time.sleep(1)


class Scheduler:
    def __init__(self, name: str, role: str, size: str, jobs: Path) -> None:
        self.path = f"/v1/frameworks/{urllib.parse.quote(name, safe='')}"
        self.role, self.size = role, size
        self.ledger = jobs.with_name(jobs.name + ".done")
        done = set(self.ledger.read_text().split() if self.ledger.exists() else [])
        # A task's id is its line number, so that a later run can tell which task is which job.
        lines = ((str(n), line) for n, line in enumerate(jobs.read_text().splitlines(), 1))
        self.waiting = {job: line for job, line in lines if line.strip() and job not in done}
        self.running: dict[str, subprocess.Popen[bytes]] = {}

    def run(self) -> None:
        # Suppressed, it is offered only what it requests.
        roles = [self.role]
        call("PUT", self.path, {"roles": roles, "suppressed_roles": roles, "lease": "30s"})
        self.recover()
        if self.waiting:
            request = {"alternatives": self.size, "count": len(self.waiting)}
            call("PUT", f"{self.path}/requests/jobs", request)
        while self.waiting or self.running:
            for offer in call("GET", f"{self.path}/offers?wait=250ms")["items"]:
                self.answer(offer)
            self.reap()
        try:
            call("DELETE", self.path)
        except RefusedError as refusal:
            if refusal.code != "not_found":
                raise

    def recover(self) -> None:
        """Takes over the tasks that an earlier run left in the books."""
        after = ""
        while True:
            page = call("GET", f"{self.path}/tasks{after}")
            for task in page["items"]:
                if task["id"] in self.waiting and task["state"] == "active":
                    self.start(task["id"], call("GET", agent_path(task))["hostname"])
                else:
                    self.release(task["id"])
            if page["next"] is None:
                return
            after = f"?after={urllib.parse.quote(page['next'])}"

    def answer(self, offer: dict[str, Any]) -> None:
        job = next(iter(self.waiting), None)
        if job is None:
            call("POST", f"{self.path}/decline", {"offers": [offer["id"]]})
            return
        launch = {"type": "launch", "tasks": [{"id": job, "resources": offer["resources"]}]}
        try:
            call("POST", f"{self.path}/accept", {"offers": [offer["id"]], "operations": [launch]})
        except RefusedError as refusal:
            if refusal.code != "offer_gone":
                raise
        else:
            # Only now are the resources ours.
            self.start(job, offer["hostname"])

    def start(self, job: str, hostname: str) -> None:
        print(f"job {job} starts on {hostname}", flush=True)
        environment = {**os.environ, "AGENT": hostname}
        self.running[job] = subprocess.Popen(self.waiting.pop(job), shell=True, env=environment)

    def reap(self) -> None:
        for job, process in list(self.running.items()):
            if process.poll() is not None:
                print(f"job {job} ended with status {process.returncode}", flush=True)
                # Recorded before it is released, so that a crash in between repeats nothing.
                with self.ledger.open("a") as ledger:
                    print(job, file=ledger)
                self.release(job)
                del self.running[job]

    def release(self, job: str) -> None:
        # In a batch, a task that is gone already is no error.
        call("POST", f"{self.path}/batch", {"release": [job]})


def agent_path(task: dict[str, Any]) -> str:
    return f"/v1/agents/{urllib.parse.quote(task['agent'], safe='')}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="shell commands, one on each line")
    parser.add_argument("--name", default="example", help="the framework's id")
    parser.add_argument("--role", default="*")
    parser.add_argument("--size", default="cpus:1;mem:128", help="what each command needs")
    arguments = parser.parse_args()
    try:
        Scheduler(arguments.name, arguments.role, arguments.size, arguments.file).run()
    except (RefusedError, OSError) as error:
        sys.exit(f"scheduler: {error}")


if __name__ == "__main__":
    main()
