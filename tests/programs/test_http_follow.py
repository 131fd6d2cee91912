"""Following through beck-http, and clients that are slow or leave."""
import http.client
import json
import os
import shutil
import signal
import time
from pathlib import Path

from support import newer
from support.access import AccessTest, bearer, rule
from support.cli import ndjson
from support.gateway import FOLLOW, GatewayTest, Reply, message, url
from support.program import SANITIZE_FLAGS


def news(response):
    """The next message that is not a keep-alive."""
    while "" in (fields := message(response)):
        pass
    return fields


class Follow(GatewayTest):
    def follow(self, start, headers=None, **parameters):
        response = self.begin("/events", {**FOLLOW, **(headers or {})}, **parameters)
        self.assertEqual(response.headers["Content-Type"], "text/event-stream")
        self.assertEqual(message(response), {"id": str(start)})
        return response

    def assert_next(self, response, position, payload):
        fields = message(response)
        event = json.loads(fields["data"])
        self.assertEqual((fields["id"], event["position"], event["payload"]),
                         (str(position), position, payload))

    def test_starts_at_the_head_or_where_it_is_told(self):
        name = "a/b #1?x=%20"
        self.beck("append", name, "1", "2")
        self.start_gateway()
        from_head = self.follow(2, stream=name)
        limited = self.follow(0, after=0, limit=1)
        resumed = self.follow(1, {"Last-Event-ID": "1"}, after=0)
        self.beck("append", "other", "3")
        self.beck("append", name, '{\n"id: 9":"\\n\\ndata: x"\r\n}')
        self.assert_next(from_head, 4, {"id: 9": "\n\ndata: x"})
        self.assert_next(resumed, 2, 2)
        self.assert_next(resumed, 3, 3)
        self.assert_next(limited, 1, 1)
        self.assertEqual(limited.read(), b"")
        self.assertEqual(self.follow(4, limit=0).read(), b"")

    def test_carries_on_and_reconnects_across_a_writer_restart(self):
        daemon = self.start_daemon()
        self.start_gateway()
        staying, leaving = self.follow(0), self.follow(0)
        self.beck("append", "s", "1")
        self.assert_next(leaving, 1, 1)
        leaving.close()
        self.beck("append", "s", "2")
        daemon.kill()
        daemon.wait()
        back = self.follow(1, {"Last-Event-ID": "1"})
        self.start_daemon()
        self.beck("append", "s", "3")
        self.assert_next(staying, 1, 1)
        for response in staying, back:
            self.assert_next(response, 2, 2)
            self.assert_next(response, 3, 3)

    def test_refuses_what_it_cannot_follow(self):
        self.start_gateway()
        self.assert_error(self.get("/events?reverse", FOLLOW), 400, "invalid", "reverse")
        self.assert_error(self.get("/events?payload", FOLLOW), 400, "invalid", "payload")
        self.assert_error(self.get("/events?after=1", FOLLOW), 400, "range", "the head is 0")
        self.assert_error(self.get("/events", {**FOLLOW, "Last-Event-ID": "x"}), 400, "invalid",
                          "Last-Event-ID")

    def test_truncated_history_is_a_failure_message(self):
        self.beck("append", "s", "1")
        self.beck("append", "s", "2")
        self.start_gateway()
        response = self.follow(2)
        self.beck("truncate", "--after", 1, "--yes")
        self.beck("append", "s", "3", "4")
        fields = message(response)
        self.assertEqual((fields["event"], json.loads(fields["data"])["error"]),
                         ("failure", "mismatch"))
        self.assertEqual(response.read(), b"")
        again = self.get("/events?limit=0", {**FOLLOW, "Last-Event-ID": fields.get("id", "2")})
        self.assert_error(again, 409, "mismatch", "history changed")

    def test_trim_bars_only_those_who_missed_events(self):
        self.beck("append", "s", "1")
        self.start_gateway("--idle-timeout-s", 1)
        quiet = self.follow(1, stream="s")
        for payload in "234":
            self.beck("append", "other", payload)
        self.wait_until(lambda: message(quiet) == {"": "keep-alive", "id": "4"}, "a newer id")
        self.beck("trim", "--before", 4, "--yes")
        self.follow(4, {"Last-Event-ID": "4"}, stream="s")
        self.assert_next(self.follow(3, after=0), 4, 4)
        for missed in "0", "2":
            self.assert_error(self.get("/events?limit=0", {**FOLLOW, "Last-Event-ID": missed}),
                              410, "trimmed")

    def test_waits_out_a_recovery(self):
        self.beck("append", "s", "1")
        self.start_gateway("--idle-timeout-s", 1)
        response = self.follow(1, stream="s")
        self.gateway.send_signal(signal.SIGSTOP)
        self.beck("append", "s", "2")
        self.beck("append", "other", "3")  # From now on only the catalog knows "s".
        shutil.rmtree(self.store / "catalog")
        self.gateway.send_signal(signal.SIGCONT)
        self.assert_error(self.get("/events", stream="s"), 503, "recovery")
        self.assertEqual([message(response), message(response)], [{"": "keep-alive"}] * 2)
        self.beck("recover")
        self.beck("append", "s", "4")
        self.assertEqual([news(response)["id"], news(response)["id"]], ["2", "4"])

    def test_replaced_store_is_a_failure_message(self):
        self.start_gateway("--idle-timeout-s", 1)
        response = self.follow(0)
        self.store.rename(self.directory / "old")
        self.beck("init")
        self.wait_until(lambda: '"no_store"' in message(response).get("data", ""), "the failure")
        self.assertEqual(response.read(), b"")

    def test_idle_client_is_dropped_but_a_follower_is_kept_alive(self):
        self.start_gateway("--idle-timeout-s", 1)
        response = self.follow(0)
        idle = self.connect_http()
        idle.connect()
        self.assertEqual(idle.sock.recv(1), b"")
        self.assertEqual(message(response), {"": "keep-alive"})
        self.beck("append", "s", "1")
        self.assertEqual(news(response)["id"], "1")


class Clients(AccessTest):
    def status(self, field):
        text = Path(f"/proc/{self.gateway.pid}/status").read_text()
        return int(text.split(f"\n{field}:")[1].split()[0])

    def cpu_ticks(self):
        return int(Path(f"/proc/{self.gateway.pid}/stat").read_text().split()[13])

    def sockets(self):
        """Counts the listener too."""
        with os.scandir(f"/proc/{self.gateway.pid}/fd") as entries:
            return sum("socket:" in os.path.realpath(entry) for entry in entries)

    def start_scan(self, leaves, *more, **parameters):
        """Returns once the server is at work on a query that is slow to reject each event."""
        slow = [{"match": {"payload": {"n": -leaf}}} for leaf in range(1, leaves)]
        ticks = self.cpu_ticks()
        connection = self.connect_http()
        query = json.dumps({"any": slow + list(more)})
        connection.request("GET", url("/events", {"query": query, **parameters}))
        self.wait_until(lambda: self.cpu_ticks() > ticks + 1, "the scan")
        return connection

    def test_scan_holds_up_nobody_and_ends_with_its_client_or_the_server(self):
        # A scan that ran to either end would meet the damage, and log it.
        self.load(ndjson("first", *({"n": n} for n in range(80000)), "last"), "--stream", "s")
        self.damage(b'"first"')
        self.damage(b'"last"')
        self.start_gateway()
        everything = {"match": {"payload": {"n": {"$gte": 0}}}}
        for more, parameters in (((), {"after": 1}), ((), {"to": -2, "last": 1}),
                                 ((everything,), {"after": 1, "count": "true"})):
            connection = self.start_scan(400, *more, **parameters)
            self.assertEqual(self.get("/health").status, 200)
            connection.close()
            self.wait_until(lambda: self.sockets() == 1, "the scan to end")
        self.assertNotIn("damaged", self.gateway.log())
        self.start_scan(400, after=1)
        self.begin("/events", FOLLOW)
        self.stop_gateway(self.gateway)
        self.assertNotIn("damaged", self.gateway.log())
        self.start_gateway()
        self.assertEqual(self.get("/events", match='{"payload":0}', after=1).status, 500)
        self.assertIn("damaged", self.gateway.log())

    def test_count_of_kept_events_ends_with_its_client(self):
        # For a limited client, a derived stream is counted by reading it. The last has the damage.
        self.load(ndjson(*range(20000)), "--stream", "s-1")
        for number in range(20):
            self.beck("derive", f"s-a{number}", '{"stream":"s-1"}')
        self.beck("append", "s-2", '"last"')
        self.beck("derive", "s-z", '{"stream":"s-2"}')
        self.damage(b'"last"')
        self.write_rules(rule("shop", "read", streams=["s-"]))
        self.start_gateway("--access-file", self.rules)
        path = "/streams?kind=derived&kept=true"
        self.gateway.send_signal(signal.SIGSTOP)
        connection = self.connect_http()
        connection.request("GET", path, headers=bearer("shop"))
        connection.close()
        self.gateway.send_signal(signal.SIGCONT)
        self.get("/health")
        self.wait_until(lambda: self.sockets() == 1, "the count to end")
        self.assertNotIn("damaged", self.gateway.log())
        self.assertEqual(self.get(path, bearer("shop")).status, 500)
        self.assertIn("damaged", self.gateway.log())

    def test_time_spent_on_a_query_is_not_idle_time(self):
        self.query_slowly()

    def test_time_spent_on_a_query_is_not_idle_time_with_libmicrohttpd_1(self):
        library = newer.find(self, "conda/lib/libmicrohttpd.so.12")
        path = f"{os.environ['LD_LIBRARY_PATH']}:{library.parent}"
        self.query_slowly(env={**os.environ, "LD_LIBRARY_PATH": path})
        self.assertFalse(self.library_version().startswith("0."))

    def query_slowly(self, **options):
        match = {"n": -1, "pad": "x" * 100000}
        self.load(ndjson(match, *({"n": n} for n in range(5000)), match), "--stream", "s")
        self.start_gateway("--idle-timeout-s", 1, **options)

        # One at a time: a scan under way would hide whether the next request has been read.
        def stalled_scan(**parameters):
            connection = self.start_scan(400, **parameters)
            self.gateway.send_signal(signal.SIGSTOP)
            time.sleep(1.1)  # Stands in for a slower query.
            self.gateway.send_signal(signal.SIGCONT)
            return Reply(connection.getresponse())

        self.assertEqual(stalled_scan(count="true").json(), {"count": 2})  # Before the status.
        self.assertEqual(len(stalled_scan().lines()), 2)  # Within the body.

    def test_client_that_takes_nothing_is_dropped_but_a_slow_one_is_not(self):
        self.load(ndjson(*["x" * 50000] * 400), "--stream", "s")
        self.start_gateway("--idle-timeout-s", 1)
        slow = self.connect_http()
        slow.send(b"GET /health HTTP/1.1\r\nHost: localhost\r\nX-Slow: ")
        stalled = self.begin("/events")
        self.wait_until(lambda: slow.send(b".") or self.sockets() == 2, "the time-out")
        self.assertRaises(http.client.IncompleteRead, stalled.read)
        slow.send(b"\r\n\r\n")
        self.assertIn(b" 200 ", slow.sock.recv(20))

    def test_follower_that_leaves_frees_its_connection(self):
        self.start_gateway("--max-clients", 2)
        followers = [self.begin("/events", FOLLOW) for _ in range(2)]
        self.assertRaises(ConnectionError, self.get, "/health")
        followers[0].close()
        self.wait_until(lambda: self.sockets() == 2, "the connection to close")
        self.assertEqual(self.get("/health").status, 200)

    def test_body_that_no_route_reads_is_not_kept(self):
        self.start_gateway(token=True)
        self.assertEqual(self.get("/").status, 200)
        before_kib = self.status("VmHWM")
        self.assertEqual(self.request("GET", "/", b"x" * (16 << 20)).status, 200)
        self.assertLess(self.status("VmHWM") - before_kib, 12000)

    def test_stalled_client_holds_little_memory(self):
        if SANITIZE_FLAGS:
            self.skipTest("a sanitizer holds memory of its own")
        self.load(ndjson(*["x" * 50000] * 400), "--stream", "s")
        self.start_gateway()
        before_kib = self.status("RssAnon")
        response = self.begin("/events")
        self.assertEqual(self.get("/events", limit=1).status, 200)
        for _ in range(4):
            self.assertLess(self.status("RssAnon") - before_kib, 6000)
            self.assertEqual(len(response.read(5000000)), 5000000)
