/* When commits are synced, shown and acknowledged, and what a failing disk does to that. */
#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "maintenance/jobs.h"
#include "support/faults.h"

enum { THREADS = 8 };

static int try_append(beck_writer *writer, const char *stream, beck_error *error)
{
    return beck_writer_append(writer, stream, BECK_EXPECT_ANY, "T", "{}", 2, NULL, error);
}

static beck_result submit(beck_writer *writer, const char *streams)
{
    beck_commit *commit = commit_to(streams);
    beck_result result;
    ASSERT_OK(beck_writer_submit(writer, commit, &result, &error));
    beck_commit_free(commit);
    return result;
}

static _Atomic int acknowledged;

static void *append_once(void *writer)
{
    append_to(writer, "s");
    acknowledged++;
    return NULL;
}

TEST(neither_shows_nor_acknowledges_a_commit_before_its_sync)
{
    beck_writer *writer = open_faulty_writer(NULL);
    beck_reader *reader = open_reader(STORE);
    int syncs = faults.syncs;
    faults.hold_syncs = true;
    pthread_t thread;
    pthread_create(&thread, NULL, append_once, writer);
    WAIT_UNTIL(faults.syncs > syncs);

    ck_assert_int_eq(acknowledged, 0);
    ck_assert_uint_eq(version_of(reader, "s"), 0);
    ck_assert_str_eq(positions_of(reader, NULL), "");
    ck_assert_str_eq(positions_in(reader, beck_query_type("T")), "");
    ck_assert_str_eq(names_of(reader, NULL), "");
    ck_assert_uint_eq(stat_of(reader).streams, 0);

    faults.hold_syncs = false;
    pthread_join(thread, NULL);
    ck_assert_str_eq(names_of(reader, NULL), "s=1");
    ck_assert_uint_eq(stat_of(reader).durable_head, 1);
    beck_reader_close(reader);
    close_writer(writer);
}

TEST(shares_one_sync_among_the_commits_that_came_during_another)
{
    beck_writer *writer = open_faulty_writer(
        WRITER(.flush_interval_ms = NEVER_MS, .checkpoint_interval_ms = NEVER_MS));
    int syncs = faults.syncs;
    faults.hold_syncs = true;
    submit(writer, "s");
    WAIT_UNTIL(faults.syncs > syncs);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, append_once, writer);

    /* The message of a conflict tells how many were accepted. */
    beck_commit *probe = commit_to("other");
    beck_commit_add_stream(probe, "s", 0);
    beck_error error;
    WAIT_UNTIL(beck_writer_submit(writer, probe, NULL, &error) < 0 &&
               strstr(error.message, "at version 9") != NULL);
    beck_commit_free(probe);

    faults.hold_syncs = false;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(faults.syncs - syncs, 2);
    close_writer(writer);
}

static void *count_up(void *writer)
{
    beck_reader *reader = open_reader(STORE);
    for (int won = 0; won < 25;) {
        uint64_t version = version_of(reader, "counter");
        int rc = beck_writer_append(writer, "counter", (int64_t)version, "T", "", 0, NULL, NULL);
        ck_assert(rc == 0 || (rc == BECK_ECONFLICT && version_of(reader, "counter") > version));
        won += rc == 0;
    }
    beck_reader_close(reader);
    return NULL;
}

TEST_LOOP(shows_the_cause_of_a_conflict_to_whoever_reads_again, 2)
{
    beck_writer *writer =
        open_writer(STORE, WRITER(.durability = (beck_durability)round, .checkpoint_bytes = 1000));
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, count_up, writer);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_eq(append_to(writer, "counter").version, THREADS * 25 + 1);
    close_writer(writer);
}

TEST(shows_a_buffered_commit_at_once_and_syncs_it_on_request)
{
    beck_writer *writer = open_writer(STORE, WRITER(.durability = BECK_DURABILITY_BUFFERED,
                                                    .flush_interval_ms = NEVER_MS,
                                                    .checkpoint_interval_ms = NEVER_MS));
    beck_reader *reader = open_reader(STORE);
    append_to(writer, "s");
    ck_assert(stat_of(reader).head == 1 && stat_of(reader).durable_head == 0);
    ASSERT_OK(beck_writer_flush(writer, &error));
    ck_assert_uint_eq(stat_of(reader).durable_head, 1);
    ASSERT_FAILS(beck_writer_wait(writer, 2, &error), BECK_EINVAL, "not been submitted");
    beck_reader_close(reader);
    close_writer(writer);
}

TEST_LOOP(syncs_and_checkpoints_what_nobody_waits_for, 2)
{
    beck_writer *writer = open_writer(
        STORE, WRITER(.durability = (beck_durability)round, .checkpoint_interval_ms = 150));
    beck_reader *reader = open_reader(STORE);
    for (uint64_t head = 1; head <= 2; head++) {
        submit(writer, "s");
        WAIT_UNTIL(stat_of(reader).durable_head == head);
        WAIT_UNTIL(stat_of(reader).checkpoint_head == head);
    }
    beck_reader_close(reader);
    close_writer(writer);
}

TEST_LOOP(stops_for_good_after_a_failed_write_or_sync, 2)
{
    beck_writer *writer = open_faulty_writer(WRITER(.flush_interval_ms = NEVER_MS));
    beck_reader *reader = open_reader(STORE);
    append_to(writer, "s");
    *(round ? &faults.fail_write : &faults.fail_sync) = EIO;
    ASSERT_FAILS(try_append(writer, "s", &error), BECK_EUNKNOWN, "Input/output error");

    faults.fail_write = faults.fail_sync = 0;
    ASSERT_FAILS(try_append(writer, "s", &error), BECK_ESTOPPED, "open it again");
    ASSERT_FAILS(beck_writer_checkpoint(writer, &error), BECK_ESTOPPED, "");
    int syncs = faults.syncs;
    ck_assert_int_eq(beck_writer_close(writer, NULL), round ? BECK_ESTOPPED : BECK_EUNKNOWN);
    ck_assert_int_eq(faults.syncs, syncs);
    ck_assert_str_eq(positions_of(reader, NULL), "1");

    /* What the failed sync left in the page cache has to be written again. */
    writer = open_faulty_writer(NULL);
    ck_assert_int_eq(beck_writer_report(writer)->way, BECK_OPENED_REPLAY);
    ck_assert_uint_eq(append_to(writer, "s").version, round ? 2 : 3);
    beck_reader_close(reader);
    close_writer(writer);
}

static _Atomic int syncs_until_writes_fail;

static int sync_and_count_down(struct io *io, int fd)
{
    int rc = faulty_io()->sync(io, fd);
    if (syncs_until_writes_fail > 0 && --syncs_until_writes_fail == 0)
        faults.fail_write = EIO;
    return rc;
}

static void *fail_to_delete(void *writer)
{
    ck_assert_int_eq(beck_writer_delete_stream(writer, "s", BECK_EXPECT_ANY, NULL), BECK_EUNKNOWN);
    return NULL;
}

static void *ask_for_checkpoint(void *writer)
{
    beck_writer_checkpoint(writer, NULL);
    return NULL;
}

static uint32_t read_with_mutex(beck_writer *writer, const uint32_t *field)
{
    monitor_lock(&writer->monitor);
    uint32_t value = *field;
    monitor_unlock(&writer->monitor);
    return value;
}

/* A deletion and a checkpoint both wait for a sync. The deletion's own sync then covers the commit
 * that the checkpoint needs, but the deletion cannot be indexed. */
TEST(publishes_earlier_commits_if_a_deletion_fails_after_its_sync)
{
    struct io_ops ops = *faulty_io();
    ops.sync = sync_and_count_down;
    beck_writer *writer;
    ASSERT_OK(beck__writer_open(STORE,
                                WRITER(.io = BECK_IO_FILE, .flush_interval_ms = NEVER_MS,
                                       .checkpoint_interval_ms = NEVER_MS),
                                &ops, &writer, &error));
    beck_reader *reader = open_reader(STORE);
    append_to(writer, "s");
    uint32_t epoch = read_with_mutex(writer, &writer->store.epochs.open.number);
    int syncs = faults.syncs;
    faults.hold_syncs = true;
    pthread_t threads[3];
    pthread_create(&threads[0], NULL, append_once, writer);
    WAIT_UNTIL(faults.syncs > syncs);
    submit(writer, "s");
    pthread_create(&threads[1], NULL, fail_to_delete, writer);
    WAIT_UNTIL(read_with_mutex(writer, &writer->syncer.barriers) == 1);
    pthread_create(&threads[2], NULL, ask_for_checkpoint, writer);
    WAIT_UNTIL(read_with_mutex(writer, &writer->store.epochs.cut.number) == epoch);

    syncs_until_writes_fail = 2;
    faults.hold_syncs = false;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_eq(stat_of(reader).durable_head, 3);
    ck_assert_int_eq(beck_writer_close(writer, NULL), BECK_ESTOPPED);
    beck_reader_close(reader);
}

TEST(writes_again_what_a_failed_sync_left_in_the_page_cache)
{
    beck_writer *writer = open_faulty_writer(NULL);
    ASSERT_OK(
        beck_writer_append(writer, "s", 0, "T", text_of("%900000s", ""), 900000, NULL, &error));
    faults.fail_sync = EIO;
    ASSERT_FAILS(
        beck_writer_append(writer, "s", 1, "T", text_of("%50000s", ""), 50000, NULL, &error),
        BECK_EUNKNOWN, "");
    beck_writer_close(writer, NULL);

    faults.fail_sync = 0;
    faults.bytes_written = 0;
    writer = open_faulty_writer(NULL);
    ck_assert_uint_gt(faults.bytes_written, 50000);
    ck_assert_uint_lt(faults.bytes_written, 900000);
    close_writer(writer);
}

/* Each round lets one more allocation through, so the disk fills at every step of a commit. */
TEST_LOOP(refuses_a_commit_whole_on_a_full_disk_and_goes_on_when_there_is_room, 8)
{
    beck_writer *writer = open_faulty_writer(WRITER(.partition_by = "stream", .segment_bytes = 4096,
                                                    .max_packed_entries = BECK_PACK_NONE));
    beck_reader *reader = open_reader(STORE);
    append_to(writer, "old");
    uint64_t before = digest_of(reader);

    beck_commit *commit = commit_to("new-1 new-2 new-3 old");
    beck_commit_add_event(commit, "U", text_of("%5000s", ""), 5000);
    faults.allocations_left = round + 1;
    ASSERT_FAILS(beck_writer_commit(writer, commit, NULL, &error), BECK_ENOSPACE, "No space left");
    ck_assert_uint_eq(digest_of(reader), before);
    ck_assert(!file_exists("partitions/0000000003"));

    faults.fail_allocate = 0;
    append_to(writer, "other");
    ASSERT_OK(beck_writer_commit(writer, commit, NULL, &error));
    beck_commit_free(commit);
    ck_assert_str_eq(names_of(reader, NULL), "new-1=1 new-2=1 new-3=1 old=3 other=1");

    uint64_t after = digest_of(reader);
    close_writer(writer);
    close_writer(open_writer(STORE, WRITER(.recovery = BECK_RECOVERY_REBUILD)));
    ck_assert_uint_eq(digest_of(reader), after);
    beck_reader_close(reader);
}

TEST(pays_for_evicted_dirty_files_before_it_acknowledges)
{
    beck_writer *writer = open_faulty_writer(
        WRITER(.partition_by = "stream", .max_open_partitions = 2, .flush_interval_ms = NEVER_MS,
               .checkpoint_interval_ms = NEVER_MS));
    ASSERT_OK(beck_writer_wait(writer, submit(writer, "a b c d e").commit, &error));
    ck_assert_int_eq(faults.filesystem_syncs, 1);

    faults.fail_sync = EIO;
    ASSERT_FAILS(beck_writer_wait(writer, submit(writer, "a b c d e").commit, &error),
                 BECK_EUNKNOWN, "sync partitions");
    beck_writer_close(writer, NULL);
}

static beck_writer *checkpointing;

static int append_and_fail(struct io *io, int fd)
{
    (void)io, (void)fd;
    append_to(checkpointing, "a");
    return -EIO;
}

TEST(does_not_trust_the_log_after_a_failed_syncfs_of_the_indexes)
{
    struct io_ops ops = *faulty_io();
    ASSERT_OK(
        beck__writer_open(STORE,
                          WRITER(.durability = BECK_DURABILITY_BUFFERED,
                                 .max_packed_entries = BECK_PACK_NONE, .max_open_indexes = 2,
                                 .flush_interval_ms = NEVER_MS, .checkpoint_interval_ms = NEVER_MS),
                          &ops, &checkpointing, &error));
    beck_reader *reader = open_reader(STORE);
    submit(checkpointing, "a b c d e");
    ops.sync_filesystem = append_and_fail;
    ASSERT_FAILS(beck_writer_checkpoint(checkpointing, &error), BECK_ESTOPPED, "sync indexes");
    ck_assert_int_eq(beck_writer_close(checkpointing, NULL), BECK_EUNKNOWN);
    ck_assert_uint_eq(stat_of(reader).durable_head, 5);

    close_writer(open_writer(STORE, NULL));
    ck_assert_uint_eq(stat_of(reader).durable_head, 6);
    beck_reader_close(reader);
}

/* Runs of small syncs start the zeros, and changes of partition and large commits end them. */
TEST(zeros_ahead_of_small_syncs_touch_no_record)
{
    static char payload[40000];
    memset(payload, 'x', sizeof payload);
    beck_writer *writer =
        open_faulty_writer(WRITER(.partition_by = "stream", .segment_bytes = 400000));
    for (int i = 0; i < 400; i++) {
        size_t size = test_random_below(i % 70 == 0 ? sizeof payload : 5000);
        ASSERT_OK(beck_writer_append(writer, i / 50 % 2 == 0 ? "a" : "b", BECK_EXPECT_ANY, "T",
                                     payload, size, NULL, &error));
    }
    beck_reader *reader = open_reader(STORE);
    uint64_t digest = digest_of(reader);
    close_writer(writer);
    close_writer(open_writer(STORE, WRITER(.recovery = BECK_RECOVERY_REBUILD)));
    ck_assert_uint_eq(stat_of(reader).head, 400);
    ck_assert_uint_eq(digest_of(reader), digest);
    beck_reader_close(reader);
}

static void append_steadily(beck_writer *writer)
{
    for (int i = 0; i < 3000; i++) {
        append_to(writer, "s");
        if (i % 100 == 0)
            usleep(5000); /* Too slow to count as busy. */
    }
}

TEST(steady_buffered_commits_survive_a_crash)
{
    crash_after(STORE, WRITER(.durability = BECK_DURABILITY_BUFFERED, .segment_bytes = 200000),
                append_steadily);
    close_writer(open_writer(STORE, WRITER(.recovery = BECK_RECOVERY_REBUILD)));
    beck_reader *reader = open_reader(STORE);
    ck_assert_uint_eq(version_of(reader, "s"), 3000);
    beck_reader_close(reader);
}
