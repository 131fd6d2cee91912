#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "support/faults.h"
#include "support/workload.h"

#define COPY test_path("copy")
#define SMALL(...) WRITER(.segment_bytes = 4096, .partition_by = "hash:3", __VA_ARGS__)

static void grow(uint64_t first, uint64_t last)
{
    beck_writer *writer = open_writer(STORE, SMALL());
    workload_store(writer, first, last);
    close_writer(writer);
}

static uint64_t digest_at(const char *path)
{
    beck_reader *reader = open_reader(path);
    uint64_t digest = digest_of(reader);
    beck_reader_close(reader);
    return digest;
}

static beck_stat stat_at(const char *path)
{
    beck_reader *reader = open_reader(path);
    beck_stat stat = stat_of(reader);
    beck_reader_close(reader);
    return stat;
}

static beck_backup_options wishes = {sizeof wishes, .rewind = false};

static beck_backup_report back_up(void)
{
    beck_backup_report report = {.size = sizeof report};
    ASSERT_OK(beck_backup(STORE, COPY, &wishes, &report, &error));
    ASSERT_OK(beck_verify(COPY, NULL, NULL, &error));
    return report;
}

static beck_backup_report back_up_exactly(void)
{
    beck_backup_report report = back_up();
    ck_assert_uint_eq(digest_at(COPY), digest_at(STORE));
    ck_assert_uint_eq(report.head, stat_at(STORE).head);
    return report;
}

TEST(repeat_copies_only_what_is_new)
{
    close_writer(open_writer(STORE, SMALL()));
    back_up_exactly();
    grow(1, 100);
    back_up_exactly();
    ck_assert_uint_eq(back_up_exactly().copied_bytes, 0);

    for (uint64_t commit = 101; commit < 110; commit++) {
        uint64_t before = stat_at(STORE).log_bytes;
        grow(commit, commit);
        /* Beyond the records: sync markers, and the headers of new segments. */
        ck_assert_uint_le(back_up_exactly().copied_bytes, stat_at(STORE).log_bytes - before + 512);
    }
    shell("test -f copy/indexes/all.1"); /* It was never rebuilt. */
}

TEST(stops_at_the_durable_head)
{
    beck_writer *writer = open_writer(STORE, WRITER(.durability = BECK_DURABILITY_BUFFERED,
                                                    .flush_interval_ms = NEVER_MS,
                                                    .checkpoint_interval_ms = NEVER_MS));
    append_to(writer, "a");
    ASSERT_OK(beck_writer_flush(writer, &error));
    append_to(writer, "a");
    ck_assert_uint_eq(back_up().head, 1);
    close_writer(writer);
    back_up_exactly();
}

static void keep_appending(void *context)
{
    _Atomic uint64_t *allowed = context;
    beck_writer *writer = open_writer(
        STORE, WRITER(.segment_bytes = 32768, .checkpoint_bytes = 8192, .flush_interval_ms = 1,
                      .durability = (beck_durability)test_random_below(2)));
    for (uint64_t commit = 1;; commit++) {
        WAIT_UNTIL(commit <= atomic_load(allowed));
        workload_store(writer, commit, commit);
        if (commit % 4 == 0)
            pause_briefly();
    }
}

TEST(beside_a_writer_it_holds_a_whole_prefix)
{
    _Atomic uint64_t *allowed = share_memory(sizeof *allowed);
    close_writer(open_writer(STORE, SMALL()));
    pid_t writer = start_child(keep_appending, allowed);
    for (int run = 0; run < 12; run++) {
        uint64_t commits = stat_at(STORE).commits;
        atomic_store(allowed, commits + 150);
        WAIT_UNTIL(stat_at(STORE).commits > commits + 8);
        uint64_t durable = stat_at(STORE).durable_head;
        uint64_t head = back_up().head;
        ck_assert_uint_ge(head, durable);

        beck_reader *reader = open_reader(COPY);
        beck_cursor *cursor;
        ASSERT_OK(beck_cursor_open(reader, NULL, &cursor, &error));
        for (uint64_t position = 1; position <= head; position++) {
            const beck_event *event = step(cursor);
            workload_check(event);
            REQUIRE(position < head || event->commit_index + 1 == event->commit_size,
                    "the backup ends within a commit");
        }
        ck_assert_ptr_null(step(cursor));
        beck_cursor_close(cursor);
        beck_reader_close(reader);
    }
    kill(writer, SIGKILL);
    await_child(writer);
}

static void insist_on_rewinding(void)
{
    uint64_t digest = digest_at(COPY);
    ASSERT_FAILS(beck_backup(STORE, COPY, NULL, NULL, &error), BECK_EMISMATCH, "--rewind");
    ck_assert_uint_eq(digest_at(COPY), digest);
    wishes.rewind = true;
}

TEST(follows_a_truncate_and_tells_its_own_readers)
{
    grow(1, 40);
    uint64_t cut = stat_at(STORE).head;
    grow(41, 80);
    back_up_exactly();
    beck_reader *reader = open_reader(COPY);
    beck_cursor *cursor;
    ASSERT_OK(beck_cursor_open(reader, NULL, &cursor, &error));

    ASSERT_OK(beck_truncate(STORE, cut, NULL, NULL, &error));
    insist_on_rewinding();
    grow(41, 120);
    insist_on_rewinding();
    ck_assert_uint_gt(back_up_exactly().removed_segments, 0);
    const beck_event *event;
    ASSERT_FAILS(beck_cursor_next(cursor, &event, &error), BECK_EMISMATCH, "history changed");
    ck_assert_uint_eq(digest_of(reader), digest_at(STORE));
    beck_cursor_close(cursor);
    beck_reader_close(reader);
}

TEST(follows_a_repair)
{
    grow(1, 60);
    back_up_exactly();
    /* The first record's checksum. How far the records reach depends on the seed. */
    file_flip("partitions/0000000003", 80);
    ASSERT_OK(beck_repair(STORE, NULL, NULL, &error));
    insist_on_rewinding();
    ck_assert_uint_lt(back_up_exactly().copied_bytes, stat_at(STORE).log_bytes);
    ck_assert_uint_gt(stat_at(COPY).lost_events, 0);
}

TEST_LOOP(damage_in_the_store_never_replaces_a_good_backup, 3)
{
    grow(1, 60);
    back_up_exactly();
    uint64_t digest = digest_at(COPY);
    beck_writer *writer = open_writer(STORE, NULL);
    ASSERT_OK(beck_writer_append(writer, "a", 0, "T", "needle", 6, NULL, &error));
    close_writer(writer);
    static const char *const mishaps[] = {
        "rm 0000000003",
        "head -c 100 0000000003 >short && mv short 0000000003",
        "sed -i s/needle/noodle/ $(grep -l needle *)",
    };
    shell("cd store/partitions && %s", mishaps[round]);
    ASSERT_FAILS(beck_backup(STORE, COPY, NULL, NULL, &error), BECK_EDAMAGED, "beck verify");
    ck_assert_uint_eq(digest_at(COPY), digest);
    ASSERT_OK(beck_verify(COPY, NULL, NULL, &error));
    shell("! ls copy copy/partitions | grep -e draft -e intent");
}

TEST(damaged_sync_marker_between_segments_never_spoils_a_good_backup)
{
    static const char large[8192];
    close_writer(open_writer(STORE, NULL));
    back_up_exactly();
    uint64_t digest = digest_at(COPY);
    for (int i = 0; i < 2; i++) {
        beck_writer *writer = open_writer(STORE, WRITER(.segment_bytes = 4096));
        ASSERT_OK(beck_writer_append(writer, "a", i, "T", i == 0 ? "needle" : large,
                                     i == 0 ? 6 : sizeof large, NULL, &error));
        close_writer(writer);
    }
    ck_assert(file_exists("partitions/0000000002"));
    file_flip("partitions/0000000001", file_find("partitions/0000000001", "needle") + 24);
    ASSERT_FAILS(beck_backup(STORE, COPY, NULL, NULL, &error), BECK_EDAMAGED, "");
    shell("! ls copy copy/partitions | grep -e draft -e intent");
    ck_assert_uint_eq(digest_at(COPY), digest);
    ASSERT_OK(beck_verify(COPY, NULL, NULL, &error));
}

static void trim_at(const char *path, uint64_t before)
{
    beck_writer *writer = open_writer(path, NULL);
    beck_trim_options options = {sizeof options, .before = before};
    ASSERT_OK(beck_writer_trim(writer, &options, NULL, &error));
    close_writer(writer);
}

TEST(repeat_brings_back_what_was_trimmed_from_the_backup)
{
    beck_writer *writer = open_writer(STORE, NULL);
    for (int i = 0; i < 8; i++)
        append_to(writer, "a");
    close_writer(writer);
    trim_at(STORE, 3);
    back_up_exactly();
    trim_at(COPY, 7);
    back_up_exactly();
    ck_assert_uint_eq(stat_at(COPY).floor, 2);
}

TEST_LOOP(repeat_mends_what_happened_to_the_backup, 3)
{
    grow(1, 60);
    back_up_exactly();
    static const char *const mishaps[] = {"rm partitions/0000000003", "rm -r catalog indexes",
                                          "rm control"};
    shell("cd copy && %s", mishaps[round]);
    grow(61, 70);
    back_up_exactly();
}

static void assert_refused(const char *destination, int code, const char *text)
{
    const char *listing = "find . ! -name 'list*' -type f -exec cksum {} + | sort";
    shell("%s >list.1", listing);
    ASSERT_FAILS(beck_backup(STORE, test_path("%s", destination), NULL, NULL, &error), code, text);
    shell("%s | cmp - list.1", listing);
}

TEST(overwrites_nothing_but_its_own_backup)
{
    grow(1, 5);
    close_writer(open_writer(test_path("other"), NULL));
    ASSERT_OK(beck_backup(test_path("other"), test_path("theirs"), NULL, NULL, &error));
    shell("mkdir home && echo precious data of mine, long enough to have a header and a checksum, "
          "if it were a list of segments >home/backup && ln -s store/indexes link && cp -r store "
          "clone");
    assert_refused("home", BECK_EEXIST, "other files such as backup");
    assert_refused("home/backup", BECK_EEXIST, "not a directory");
    assert_refused("other", BECK_EMISMATCH, "another store");
    assert_refused("theirs", BECK_EMISMATCH, "another store");
    assert_refused("clone", BECK_EEXIST, "not a backup");
    assert_refused("store", BECK_EINVAL, "inside");
    assert_refused("store/new", BECK_EINVAL, "inside");
    assert_refused("link/new/", BECK_EINVAL, "inside");
    assert_refused("no/such", BECK_ENOSTORE, "does not exist");
    ck_assert(!file_exists("new") && !file_exists("indexes/new"));

    back_up_exactly();
    ASSERT_FAILS(beck_backup(COPY, STORE, NULL, NULL, &error), BECK_EEXIST, "not a backup");
    beck_writer *writer = open_writer(COPY, NULL);
    ASSERT_FAILS(beck_backup(STORE, COPY, NULL, NULL, &error), BECK_ELOCKED, "using");
    append_to(writer, "promoted");
    close_writer(writer);
    assert_refused("copy", BECK_EMISMATCH, "written to");
}

static void *keep_trimming(void *writer)
{
    for (uint64_t commit = 301; commit < 900; commit += 60) {
        workload_store(writer, commit, commit + 59);
        beck_trim_options options = {sizeof options, .keep_bytes = 20000};
        ASSERT_OK(beck_writer_trim(writer, &options, NULL, &error));
    }
    return NULL;
}

TEST(follows_trims)
{
    grow(1, 300);
    back_up_exactly();
    beck_writer *writer = open_writer(STORE, SMALL(.durability = BECK_DURABILITY_BUFFERED));
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, keep_trimming, writer), 0);
    while (pthread_tryjoin_np(thread, NULL) != 0)
        back_up();
    close_writer(writer);
    back_up_exactly();
    ck_assert_uint_eq(stat_at(COPY).floor, stat_at(STORE).floor);
    ck_assert_uint_eq(back_up_exactly().copied_segments, 0);
    shell("beck backup store fresh > said 2>&1 && beck verify fresh > said");
}
