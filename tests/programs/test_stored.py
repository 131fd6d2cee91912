"""What each release stored keeps opening, with the same contents. See tests/stored/README.md."""
import base64
import hashlib
import itertools
import json
import os
import re
import shutil
import struct
import sys
import tarfile
from pathlib import Path

from support.daemon import DaemonTest
from support.program import SOURCE
from support.sample import parse

ARCHIVES = SOURCE / "tests/stored"
HEAD = 34

ACROSS = ("BECK.APPEND", "order/eu-1", "KEY", "across",
          "EVENT", "Placed", '{"total":12.50}', "TAG", "gift", "TAG", "customer:9",
          "EVENT", "Paid", '{ "total": 200 }', "STREAM", "blob", "EVENT", "", bytes(range(256)))


def records(segment):
    """Yields each record's kind and flags, going by docs/format.md alone."""
    content = segment.read_bytes()
    at, = struct.unpack_from("<I", content, 12)
    while at + 56 <= len(content):
        size, kind, flags = struct.unpack_from("<IBB", content, at + 8)
        if size == 0:
            return
        yield kind, flags
        at += size + 7 & ~7


def enum_values(path, start):
    body = (SOURCE / path).read_text().split(start)[1].split("};")[0]
    return {int(value) for value in re.findall(r"^ +RECORD_\w+ = (\d+)", body, re.M)}


def documented_files():
    """A pattern for each file in the first table of docs/format.md."""
    table = (SOURCE / "docs/format.md").read_text().split("\n## ")[0]
    for cell in re.findall(r"^\| (`[^|]*) \| ", table, re.M):
        for name in re.findall(r"`(.*?)`", cell):
            digits = "[0-9a-f]+" if name.startswith("groups/") else "[0-9]+"
            pattern = re.sub("[A-Z]+", digits, re.escape(name)).replace(r"\*", digits)
            yield pattern + (".+" if name.endswith("/") else "")


class StoredTest(DaemonTest):
    archive = None

    def setUp(self):
        super().setUp()
        if sys.byteorder != "little" or sys.maxsize < 2**32:
            self.skipTest("the stored catalogs are of a 64-bit little-endian machine")
        os.chdir(self.directory)
        self.unpack(ARCHIVES / self.archive, ".")

    def unpack(self, path, place):
        with tarfile.open(path) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(place)

    def beck(self, *words, **options):
        return self.run_program("beck", *words, **options).stdout

    def serve(self, store):
        self.store = self.directory / store
        self.socket = self.store / "beckd.sock"
        self.start_daemon()
        return self.connect()

    def assert_holds(self, store, expected=None):
        """The export, every listing, and a read of every index. Lines may have gained members."""
        stem = f"expected/{expected or store}"
        self.assertEqual(self.beck("export", store), Path(f"{stem}.export").read_text("utf-8"))
        for answer in json.loads(Path(f"{stem}.json").read_text()):
            command, *words = answer["command"]
            lines = parse(self.beck(command, store, *words))
            self.assertEqual(len(lines), len(answer["lines"]), answer["command"])
            for line, old in zip(lines, answer["lines"]):
                self.assertEqual({name: line.get(name) for name in old}, old, answer["command"])
        self.assertIn("no damage", self.beck("verify", store))

    def tally(self, store, checkpoint, query, member=0, members=1):
        done = self.run_program("tally", store, f"checkpoints/{checkpoint}", query, member, members,
                                100)
        return [int(position) for position in done.stdout.split()]


class Format1(StoredTest):
    archive = "format-1.tar.xz"

    def test_archives_have_every_kind_of_record_flag_and_file(self):
        for archive in ARCHIVES.glob("*.tar.xz"):
            self.unpack(archive, Path("all", archive.name))
        stores = [path.parent for path in Path("all").glob("*/*/partitions")]
        files = {str(path.relative_to(store))
                 for store in stores for path in store.rglob("*") if path.is_file()}
        patterns = list(documented_files())
        self.assertEqual([p for p in patterns if not any(re.fullmatch(p, f) for f in files)], [])
        self.assertEqual([f for f in files if not any(re.fullmatch(p, f) for p in patterns)], [])

        found = {record for segment in Path("all").glob("*/closed/partitions/*")
                 for record in records(segment)}
        self.assertEqual({kind for kind, _ in found},
                         enum_values("src/log/record.h", "enum record_kind {"))
        self.assertEqual({flags & 1 << bit for _, flags in found for bit in range(8)} - {0},
                         enum_values("src/log/decode.h", "enum {"))

    def test_log_with_rules_and_compressed_segments_keeps_opening(self):
        self.unpack(ARCHIVES / "rules.tar.xz", "rules")
        for store in "rules/closed", "rules/compressed":
            self.beck("reindex", store)
            self.assertEqual(self.beck("export", store), Path("rules/export").read_text())
            for stream, count in ("log-1", "2\n"), ("log-2", "3\n"):
                self.assertEqual(self.beck("read", store, stream, "--count"), count)
            self.assertIn("no damage", self.beck("verify", store))

    def test_closed_store_reads_the_same_and_stays_untouched(self):
        def files():
            return {path: path.read_bytes() for path in Path("closed").rglob("*") if path.is_file()}

        before = files()
        self.assert_holds("closed")
        self.assertEqual(files(), before)

    def test_closed_store_holds_what_its_script_wrote(self):
        blob, = parse(self.beck("read", "closed", "blob"))
        self.assertEqual(base64.b64decode(blob["payload_base64"]), bytes(range(256)))
        self.assertEqual(self.beck("read", "closed", "--tag", "gift", "--payload"),
                         '{"total":12.50}\n')
        events = parse(self.beck("read", "closed"))
        self.assertEqual([event["position"] for event in events], list(range(9, HEAD + 1)))
        for marker, streams in ("erased", ["new-erased"]), ("lost", ["hurt-1", "hurt-2"]):
            self.assertEqual([event["stream"] for event in events if event.get(marker)], streams)
        self.assertEqual(json.loads(self.beck("stat", "closed", "--json"))["lost_events"], 2)
        changes = self.beck("streams", "closed", "--follow", "--from-commit", 1, "--limit", 2,
                            "--prefix", "new-e")
        self.assertEqual(changes, "created new-erased\nerased new-erased\n")

    def test_closed_store_rebuilds_to_the_same(self):
        self.assertIn("was upgraded", self.beck("recover", "closed"))
        self.assert_holds("closed")
        self.assertIn("opened from the catalog", self.beck("recover", "closed"))
        self.beck("reindex", "closed")
        self.assert_holds("closed")

    def test_export_imports_to_the_same(self):
        self.beck("import", "copy", "expected/closed.export", "--format", "beck")
        self.assert_holds("copy", "closed")
        self.assertEqual(self.tally("copy", "derived", '{"stream":"newbig"}')[:3], [9, 10, 11])

    def test_backup_reads_the_same_and_is_brought_up_to_date(self):
        self.assert_holds("backup")
        done = self.run_program("beck", "backup", "closed", "backup")
        self.assertIn("upgraded backup to format 2", done.stderr)
        self.assertEqual(self.format_of("closed"), 1)
        self.assertEqual(self.beck("export", "backup"), self.beck("export", "closed"))

    def test_closed_store_takes_appends_by_its_old_rules(self):
        client = self.serve("closed")
        self.assertIn("beckd: upgrading", self.daemon.log())

        def append(stream, *options, payload='{"total":500}'):
            return client.call("BECK.APPEND", stream, *options, "EVENT", "Paid", payload)

        self.assertEqual(client.call(*ACROSS), [22, 1])
        self.assert_refused(append("order/eu-1", "KEY", "across"), "CONFLICT")
        for name in "old-closed", "new-closed", "oldbig":
            self.assert_refused(append(name), "CLOSED")
        self.assertEqual(append("order-0", "EXPECT", 4), [HEAD + 1, 5])
        # The trim and the truncate have freed these keys.
        self.assertEqual(append("old-deleted", "EXPECT", 0, "KEY", "old-open"), [HEAD + 2, 2])
        self.assertEqual(append("novel-1", "KEY", "dropped", payload="{}"), [HEAD + 3, 1])
        self.assertEqual(client.call("BECK.STREAMS", "PREFIX", "novel")[1],
                         [[b"novel-1", 1, b"open", b"novel"]])
        self.assertEqual([client.call("BECK.VERSION", name) for name in ("oldbig", "oldclosed")],
                         [14, 5])
        self.stop_daemon(self.daemon)
        self.assertIn("no damage", self.beck("verify", "closed"))

    def test_consumers_resume_with_their_state(self):
        self.assertEqual({Path(line["checkpoint"]).name: (line["position"], line["state_bytes"])
                          for line in parse(self.beck("consumers", "closed", "checkpoints",
                                                      "--json", status=1))},
                         {"paid": (25, 9), "member": (28, 6), "derived": (10, 5), "tail": (13, 0)})
        self.assertEqual(self.tally("closed", "paid", '{"type":"Paid"}'),
                         [21, *range(24, HEAD + 1)])
        self.assertEqual(self.tally("closed", "member", '{"category":"order"}', 1, 2),
                         [25, 28, 31, 34])
        self.assertEqual(self.tally("closed", "derived", '{"stream":"newbig"}'),
                         [9, 10, 11, 12, 13, 21, 24])
        tail = ("tail", "closed", "--limit", 1, "--checkpoint")
        self.assertEqual(json.loads(self.beck(*tail, "checkpoints/tail"))["position"], 14)
        refused = self.run_program("beck", *tail, "checkpoints/cut", status=1)
        self.assertIn("the history changed", refused.stderr)

    def test_killed_writer_is_recovered(self):
        self.assertIn("needs recovery", self.run_program("beck", "read", "killed", status=1).stderr)
        self.assertRegex(self.beck("recover", "killed"),
                         "upgraded.* 9 events in 9 commits; dropped a torn tail")
        self.assert_holds("killed")
        client = self.serve("killed")
        repeat = client.call("BECK.APPEND", "s-3", "KEY", "late", "EVENT", "Late", 7, "TAG", "t")
        self.assertEqual(repeat, [7, 1])

    def test_hash_partitioner_chooses_as_it_did(self):
        self.beck("init", "fresh", "--partition-by", "hash:2")
        self.beck("recover", "killed")
        old = parse(self.beck("streams", "killed", "--json"))
        for stream in old:
            self.beck("append", "fresh", stream["name"], "{}")
        new = parse(self.beck("streams", "fresh", "--json"))
        self.assertEqual([line["partition"] for line in new], [line["partition"] for line in old])

    def test_interrupted_work_is_finished(self):
        for store in "recovering", "reindexing", "erasing", "truncating":
            with self.subTest(store):
                self.beck("recover", store)
                self.assert_holds(store)
        for segment in Path("erasing/partitions").iterdir():
            self.assertNotIn(b"early 1", segment.read_bytes())
        self.run_program("beck", "recover", "repairing", status=4)
        self.beck("repair", "repairing", "--yes")
        self.assert_holds("repairing")

    def test_partitions_alone_are_enough(self):
        shutil.copytree("closed/partitions", "bare/partitions")
        self.assertIn("rebuilt", self.beck("recover", "bare"))
        self.assertEqual(self.beck("export", "bare"), self.beck("export", "closed"))

    def format_of(self, store):
        return json.loads(self.beck("stat", store, "--json"))["format"]

    def test_upgrade_can_be_refused_and_then_changes_nothing(self):
        def data():
            return {path: path.read_bytes() for folder in ("catalog", "indexes", "partitions")
                    for path in Path("closed", folder).iterdir() if path.name != "lock.mdb"}

        before = data()
        for flags in ["--check"], []:
            done = self.run_program("beckd", "closed", "--refuse-upgrade", *flags, status=1)
            self.assertIn("it has format 1", done.stderr)
        self.assertIn("will upgrade", self.run_program("beckd", "closed", "--check").stderr)
        self.assertEqual((data(), self.format_of("closed")), (before, 1))
        self.beck("recover", "closed")
        self.run_program("beckd", "closed", "--refuse-upgrade", "--check")

    def test_upgrade_keeps_the_log_and_marks_what_beck_1_0_looks_at(self):
        def log():
            return {path: path.read_bytes() for path in Path("closed/partitions").iterdir()}

        before = log()
        self.assertIn("upgrading: ", self.run_program("beck", "recover", "closed").stderr)
        self.assertEqual((log(), self.format_of("closed")), (before, 2))
        self.assertEqual(struct.unpack_from("<I", Path("closed/control").read_bytes(), 8), (2,))
        self.assertIn("version=2 ", self.run_program("mdb_dump", "-p", "-s", "store",
                                                     "closed/catalog").stdout)
        self.run_program("mdb_dump", "-s", "keys", "closed/catalog")

    def assert_upgrade_survives(self, fault):
        """From the first such call on, then from the second on, and so forth."""
        if not shutil.which("strace") or self.run_program("strace", "true", status=None).returncode:
            self.skipTest("needs strace, and permission to trace")
        formats = set()
        for step in itertools.count(1):
            shutil.rmtree("copy", ignore_errors=True)
            shutil.copytree("closed", "copy")
            done = self.run_program(
                "strace", "-o", "/dev/null", "-E", "ASAN_OPTIONS=detect_leaks=0", "-e",
                f"trace={fault.partition(':')[0]}", "-e", f"inject={fault}:when={step}+",
                "beck", "recover", "copy", status=None)
            stat = self.run_program("beck", "stat", "copy", "--json", status=None)
            formats.add(json.loads(stat.stdout)["format"] if stat.stdout else None)
            self.beck("recover", "copy")
            self.assertEqual(self.beck("export", "copy"),
                             Path("expected/closed.export").read_text("utf-8"))
            self.assertIn("no damage", self.beck("verify", "copy"))
            if done.returncode == 0:
                break
        self.assertLessEqual({1, 2}, formats)

    def test_upgrade_survives_a_kill_at_any_fsync(self):
        self.assert_upgrade_survives("fsync:signal=KILL")

    def test_upgrade_survives_a_kill_at_any_fdatasync(self):
        self.assert_upgrade_survives("fdatasync:signal=KILL")

    def test_upgrade_survives_a_kill_at_any_rename(self):
        self.assert_upgrade_survives("renameat:signal=KILL")

    def test_upgrade_survives_no_space_at_any_allocation(self):
        self.assert_upgrade_survives("fallocate:error=ENOSPC")

    def test_upgrade_survives_no_space_at_any_write(self):
        self.assert_upgrade_survives("pwrite64:error=ENOSPC")

    def test_top_lists_the_same_categories_before_and_after_the_upgrade(self):
        top = self.beck("streams", "closed", "--kind=category", "--top").split()
        self.assertIn("order/eu", top)
        client = self.serve("closed")
        client.call("BECK.APPEND", "order/eu-7/a", "EVENT", "T", "{}")
        self.assertEqual(self.beck("streams", "closed", "--kind=category", "--top").split(), top)
        self.assertIn("order/eu-7", self.beck("streams", "closed", "--kind=category").split())
        self.assertEqual([row[0].decode() for row in
                          client.call("BECK.STREAMS", "KIND", "category", "TOP")[1]], top)
        self.assert_refused(client.call("BECK.STREAMS", "TOP"), ".*only a list of categories")
        self.run_program("beck", "streams", "closed", "--top", status=2)


class Format2(StoredTest):
    archive = "format-2.tar.xz"

    def test_format_2_reads_the_same_also_after_a_rebuild_and_an_import(self):
        self.assert_holds("compacted")
        self.assert_holds("backup", "compacted")
        self.beck("import", "copy", "expected/compacted.export", "--format", "beck")
        self.assert_holds("copy", "compacted")
        self.assertIn("opened from the catalog", self.beck("recover", "compacted"))
        self.beck("reindex", "compacted")
        self.assert_holds("compacted")

    def test_format_2_runs_tiers_and_dictionaries_keep_opening(self):
        self.assertIn("replay", self.beck("recover", "unfolded"))
        for store, versions in ("unfolded", (1, 1)), ("tiered", (2001, 1)):
            for _ in "as stored", "rebuilt":
                digest = hashlib.sha256(self.beck("export", store).encode()).hexdigest()
                self.assertEqual(digest, Path(f"expected/{store}.export.sha256").read_text())
                names = parse(self.beck("streams", store, "--prefix", "s-", "--json"))
                found = {name["name"]: name["version"] for name in names}
                self.assertEqual((len(found), found["s-7"], found["s-4999"]), (5000, *versions))
                self.assertIn("no damage", self.beck("verify", store))
                self.beck("reindex", store)

    def test_format_2_keeps_its_keys_rules_and_definitions(self):
        repeat = self.beck("append", "unfolded", "first", "--type", "T", "--key", "first", "{}")
        self.assertIn('"repeated":true', repeat)
        self.run_program("beck", "append", "compacted", "other", "--key", "pay-3", "1", status=3)
        self.beck("append", "compacted", "forgotten-1", "--expect", 0, "1")
        self.beck("append", "compacted", "log-1", "5")
        self.beck("append", "compacted", "order-9", '{"$ref":1}', '{"$ref":1,"gift":true}')
        self.assertEqual([self.beck("read", "compacted", *words, "--payload")
                          for words in (["log-1"], ["log-2"], ["plain", "--from", 15])],
                         ['"log-1 3"\n5\n', '"log-2 3"\n', '{"$ref":1,"gift":true}\n'])
        plain = [event["position"] for event in parse(self.beck("read", "compacted", "plain"))]
        self.assertEqual(self.tally("compacted", "plain", '{"stream":"plain"}'), plain)

    def test_format_2_groups_go_on_where_they_were(self):
        def ageless(text):
            return [{**line, "oldest_pending_s": 0} for line in parse(text)]

        group = "group", "run", "compacted"
        for store in "compacted", "backup":
            now = self.beck("group", "list", store, "--json") + "".join(
                self.beck("group", "parked", store, name) for name in ("parking", "blocking"))
            expected = ageless(Path("expected/groups.json").read_text())
            self.assertEqual(len(ageless(now)), len(expected))
            for line, old in zip(ageless(now), expected):
                self.assertEqual({name: line.get(name) for name in old}, old)
        self.serve("compacted")
        self.beck("group", "retry", "compacted", "blocking")
        for name, numbers in ("halfway", range(5, 27)), ("blocking", range(10, 27, 3)):
            events = parse(self.beck(*group, name, "--until-caught-up"))
            self.assertCountEqual([event["payload"]["n"] for event in events], numbers)
