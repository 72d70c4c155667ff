"""As much of W&B's server as its client needs for a run, and its agent for a sweep."""

import collections
import contextlib
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockWandb(ThreadingHTTPServer):
    """It is also the client's proxy, so a request for another host ends in `strays`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.strays, self.closing = [], threading.Event()
        self.reset()

    def reset(self):
        self.runs, self.sweeps = {}, []
        self.sweep_config, self.commands = "", []  # an agent's next heartbeat takes the commands
        self.streams = collections.defaultdict(list)  # by run id, what it has posted
        self.on_start = lambda run_id: 200  # these two give a status, or wait
        self.on_end = lambda run_id: 200

    def lines(self, run_id, name):
        files = [post.get("files", {}).get(name, {}) for post in self.streams[run_id]]
        return [json.loads(line) for file in files for line in file.get("content", [])]

    def steps(self, run_id):
        return [row["env_steps"] for row in self.lines(run_id, "wandb-history.jsonl")]

    def ending(self, run_id):
        """Whether the run was marked as pre-empted, and its exit code."""
        posts = self.streams[run_id]
        (code,) = [post["exitcode"] for post in posts if post.get("complete")]
        return any(post.get("preempting") for post in posts), code

    def graphql(self, query, variables):
        name = variables.get("name")
        project = {"id": "p", "name": "factoriax", "entity": {"id": "e", "name": "team"}}
        if "upsertBucket" in query:
            if (status := self.on_start(name)) != 200:
                return status, {}
            run_id = name or variables["id"]
            self.runs.setdefault(run_id, variables)
            bucket = {"id": run_id, "name": run_id, "project": project}
            return 200, {"upsertBucket": {"bucket": bucket}}
        if "RunResumeStatus" in query:
            return 200, {"model": project | {"bucket": self._stored(name)}}
        if "createRunFiles" in query:
            files = [{"name": f, "uploadUrl": f"{self.url}/upload"} for f in variables["files"]]
            return 200, {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}
        if "upsertSweep" in query:
            self.sweeps.append(variables)
            sweep = {"name": "sweep", "project": project}
            return 200, {"upsertSweep": {"sweep": sweep, "configValidationWarnings": []}}
        if "SweepWithRuns" in query:
            return 200, {"project": {"sweep": {"config": self.sweep_config, "runs": {"edges": []}}}}
        if "createAgent" in query:
            return 200, {"createAgent": {"agent": {"id": "agent"}}}
        if "agentHeartbeat" in query:
            commands = [self.commands.pop(0)] if self.commands else []
            return 200, {"agentHeartbeat": {"commands": json.dumps(commands)}}
        if "viewer" in query:
            return 200, {"viewer": {"id": "u", "entity": "team", "username": "user", "flags": "{}"}}
        return 200, {}

    def _stored(self, run_id):
        if run_id not in self.runs:
            return None
        history = self.lines(run_id, "wandb-history.jsonl")
        return {
            "id": run_id,
            "name": run_id,
            "config": "{}",
            "wandbConfig": '{"t": 1}',
            "summaryMetrics": json.dumps([{}, *self.lines(run_id, "wandb-summary.json")][-1]),
            "historyLineCount": len(history),
            "historyTail": json.dumps([json.dumps(row) for row in history[-1:]]),
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "logLineCount": 0,
        }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        server, status, answer = self.server, 404, {}
        if not self.path.startswith("/"):
            server.strays.append(self.path)
        elif self.path == "/upload":
            status = 200
        elif self.path == "/graphql":
            request = json.loads(body)
            status, data = server.graphql(request["query"], request.get("variables") or {})
            answer = {"data": data}
        elif self.path.endswith("/file_stream"):
            run_id, post = self.path.split("/")[-2], json.loads(body)
            status = server.on_end(run_id) if post.get("complete") else 200
            server.streams[run_id].append(post)
        with contextlib.suppress(ConnectionError):  # the client may have given up
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    do_GET = do_PUT = do_HEAD = do_CONNECT = do_POST

    def log_message(self, *_):
        pass
