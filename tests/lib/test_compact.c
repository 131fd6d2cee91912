/* Compressed segments: that they read alike, and what damage, erasure and backups do with them. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include "log/segment.h"
#include "support/faults.h"
#include "support/unpack.h"
#include "support/workload.h"

#define FIRST "partitions/0000000001"
#define ALL (&(beck_compact_options){sizeof(beck_compact_options), .all = 1})
#define BUFFERED(...) WRITER(.durability = BECK_DURABILITY_BUFFERED, __VA_ARGS__)

/* Enough for a segment with a dictionary. Odd positions are those of "user". */
enum { PAIRS = 1500 };

static void append_pairs(beck_writer *writer, int count)
{
    for (int i = 0; i < 2 * count; i++) {
        char payload[128];
        int size = snprintf(payload, sizeof payload, "{\"number\":%d,\"address\":\"%s\"}", i,
                            i % 2 ? "the public library" : "SECRET-street-in-a-small-town");
        ASSERT_OK(beck_writer_append(writer, i % 2 ? "other" : "user", BECK_EXPECT_ANY, "T",
                                     payload, (size_t)size, NULL, &error));
    }
}

/* One compressed segment, and an empty one after it. Returns the store's digest. */
static uint64_t make_compressed_store(void)
{
    beck_writer *writer = open_writer(STORE, BUFFERED(.io = BECK_IO_AUTO));
    append_pairs(writer, PAIRS);
    uint64_t digest = digest_of_store(STORE);
    ASSERT_OK(beck_writer_compact(writer, ALL, NULL, &error));
    close_writer(writer);
    ck_assert_int_eq(compressed_segments(STORE), 1);
    return digest;
}

static struct compressed_layout layout_of_first(void)
{
    uint8_t bytes[COMPRESSED_LAYOUT_SIZE];
    file_read(FIRST, 0, bytes, sizeof bytes);
    struct compressed_layout layout = {
        .number = 1,
        .dictionary_size = get_u32(bytes + 44),
        .dictionary_checksum = get_u64(bytes + 48),
        .length = get_u64(bytes + 56),
        .blocks_size = get_u64(bytes + 64),
    };
    memcpy(layout.store_id.bytes, bytes + 24, STORE_ID_SIZE);
    ck_assert_uint_gt(layout.dictionary_size, 0);
    return layout;
}

static uint64_t block_offset(const struct compressed_layout *layout, uint64_t number)
{
    uint8_t entry[COMPRESSED_ENTRY_SIZE];
    file_read(FIRST, COMPRESSED_LAYOUT_SIZE + layout->dictionary_size + number * sizeof entry,
              entry, sizeof entry);
    return compressed_blocks_offset(layout) + get_u48(entry);
}

TEST_LOOP(every_read_gives_the_same_results, 3)
{
    static const char *const partitioners[] = {"single", "hash:3", "category"};
    beck_writer *writer =
        open_writer(STORE, BUFFERED(.partition_by = partitioners[round], .segment_bytes = KIB(64),
                                    .io = (beck_io_mode)round));
    workload_store(writer, 1, 500);
    beck_reader *reader;
    ASSERT_OK(beck_reader_open(STORE, READER(.io = (beck_io_mode)round), &reader, &error));
    uint64_t digest = digest_of(reader);
    const char *backward = positions_of(reader, READ(.reverse = true));
    beck_cursor *cursor;
    ASSERT_OK(beck_cursor_open(reader, NULL, &cursor, &error));
    const beck_event *lent = step(cursor);

    uint64_t saved;
    ASSERT_OK(beck_writer_compact(writer, ALL, &saved, &error));
    ck_assert(saved > 0 && stat_of(reader).compaction_saved_bytes == saved);
    ck_assert_uint_eq(stat_of(reader).compaction_backlog_bytes, 0);
    for (; lent != NULL; lent = step(cursor))
        workload_check(lent);
    beck_cursor_close(cursor);
    ck_assert_uint_eq(digest_of(reader), digest);
    ck_assert_str_eq(positions_of(reader, READ(.reverse = true)), backward);
    ASSERT_OK(beck_writer_compact(writer, ALL, &saved, &error));
    ck_assert_uint_eq(saved, 0);
    close_writer(writer);

    verify_exactly(STORE);
    writer = open_writer(STORE, BUFFERED(.recovery = BECK_RECOVERY_REBUILD));
    ck_assert_uint_eq(digest_of(reader), digest);
    workload_store(writer, 501, 520);
    close_writer(writer);
    assert_indexes_agree(reader);
    beck_reader_close(reader);
}

/* Sizes around one and two blocks, bytes that do not compress, and an event of many blocks. */
TEST(keeps_records_of_any_size)
{
    static uint8_t bytes[MIB(1)];
    test_random_fill(bytes, sizeof bytes);
    beck_writer *writer = open_writer(STORE, BUFFERED(.io = BECK_IO_AUTO));
    size_t sizes[400];
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        sizes[i] = i == 200 ? sizeof bytes
                            : test_random_below(3) * COMPRESSED_UNIT + test_random_below(160);
        sizes[i] -= sizes[i] > 128 && i != 200 ? 128 : 0;
        ASSERT_OK(beck_writer_append(writer, "s", (int64_t)i, "T", bytes, sizes[i], NULL, &error));
    }
    ASSERT_OK(beck_writer_compact(writer, ALL, NULL, &error));
    close_writer(writer);
    ck_assert_int_eq(compressed_segments(STORE), 1);
    beck_reader *reader = open_reader(STORE);
    for (int reverse = 0; reverse < 2; reverse++) {
        beck_cursor *cursor;
        ASSERT_OK(beck_cursor_open(reader, READ(.reverse = reverse), &cursor, &error));
        size_t count = 0;
        for (const beck_event *event; (event = step(cursor)) != NULL; count++)
            ck_assert(event->payload_size == sizes[event->position - 1] &&
                      memcmp(event->payload, bytes, event->payload_size) == 0);
        ck_assert_uint_eq(count, COUNT_OF(sizes));
        beck_cursor_close(cursor);
    }
    beck_reader_close(reader);
    verify_exactly(STORE);
}

TEST(a_writer_compresses_all_but_the_newest_log_by_itself)
{
    beck_writer *writer =
        open_writer(STORE, BUFFERED(.segment_bytes = KIB(64), .checkpoint_interval_ms = 5,
                                    .compact_after_bytes = BECK_COMPACT_NEVER));
    append_pairs(writer, PAIRS);
    ASSERT_OK(beck_writer_checkpoint(writer, &error));
    close_writer(writer);
    ck_assert_int_eq(compressed_segments(STORE), 0);
    ck_assert(file_exists("partitions/0000000006") && !file_exists("partitions/0000000007"));

    /* The last segment is not full, so two stay. */
    writer = open_writer(STORE, BUFFERED(.segment_bytes = KIB(64), .checkpoint_interval_ms = 5,
                                         .compact_after_bytes = KIB(64) + 1));
    WAIT_UNTIL(compressed_segments(STORE) == 4);
    append_pairs(writer, PAIRS);
    WAIT_UNTIL(compressed_segments(STORE) >= 8);
    close_writer(writer);
    ck_assert(file_exists("partitions/0000000011") && !file_exists("partitions/0000000012"));
    ck_assert_int_le(compressed_segments(STORE), 9);
    ck_assert(!file_exists("partitions/erase.new"));
    verify_exactly(STORE);
}

TEST(an_erasure_leaves_nothing_in_a_block_or_a_dictionary)
{
    make_compressed_store();
    uint64_t size = file_size(FIRST);
    ck_assert_uint_lt(file_find(FIRST, "SECRET"),
                      COMPRESSED_LAYOUT_SIZE + layout_of_first().dictionary_size);
    beck_writer *writer = open_writer(STORE, NULL);
    ASSERT_OK(beck_writer_erase_stream(writer, "user", BECK_EXPECT_ANY, &error));
    close_writer(writer);
    shell("! grep -rqa -e SECRET -e small-town store");
    ck_assert(!store_holds(STORE, "SECRET") && store_holds(STORE, "public library"));
    ck_assert(compressed_segments(STORE) == 1 && file_size(FIRST) <= size + size / 8);
    verify_exactly(STORE);
}

TEST_LOOP(repair_loses_only_the_events_of_a_damaged_block, 4)
{
    make_compressed_store();
    struct compressed_layout layout = layout_of_first();
    uint64_t last = layout.length / COMPRESSED_UNIT - 2;
    uint64_t number = round == 0 ? 0 : round == 1 ? last : 1 + test_random_below(last);
    uint8_t start[COMPRESSED_BLOCK_HEADER_SIZE];
    file_read(FIRST, block_offset(&layout, number), start, sizeof start);
    uint64_t from = number * COMPRESSED_UNIT + get_u16(start + 4);
    uint64_t places[2 * PAIRS];
    file_read("indexes/all.1", 0, places, sizeof places);
    file_flip(FIRST, block_offset(&layout, number) + test_random_below(30));

    ASSERT_FAILS(beck_verify(STORE, NULL, NULL, &error), BECK_EDAMAGED, "");
    ASSERT_OK(beck_repair(STORE, NULL, NULL, &error));
    verify_exactly(STORE);
    beck_reader *reader = open_reader(STORE);
    beck_cursor *cursor;
    ASSERT_OK(beck_cursor_open(reader, NULL, &cursor, &error));
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        uint64_t offset = place_offset(places[i]);
        ck_assert_int_eq(step(cursor)->lost, offset >= from && offset < from + get_u16(start + 6));
    }
    beck_cursor_close(cursor);
    beck_reader_close(reader);
}

static void note_message(void *context, const beck_finding *finding)
{
    *(const char **)context = text_of("%s", finding->message);
}

TEST_LOOP(either_copy_of_the_layout_the_dictionary_and_the_table_is_enough, 8)
{
    uint64_t digest = make_compressed_store();
    struct compressed_layout layout = layout_of_first();
    int copy = round % 2;
    uint64_t dictionary = compressed_copy_offset(&layout, copy);
    const uint64_t offsets[] = {copy * (file_size(FIRST) - COMPRESSED_LAYOUT_SIZE) + 8,
                                dictionary + 100, dictionary + layout.dictionary_size + 60};
    static const uint8_t zeros[KIB(16)];
    if (round < 6)
        file_flip(FIRST, offsets[round / 2]);
    else if (copy == 0)
        file_write(FIRST, 0, zeros, compressed_blocks_offset(&layout));
    else
        shell("truncate -s %d store/" FIRST, (int)dictionary);
    ck_assert_uint_eq(digest_of_store(STORE), digest);

    const char *message = "";
    beck_check_options options = {sizeof options, &message, .on_finding = note_message};
    ASSERT_FAILS(beck_verify(STORE, &options, NULL, &error), BECK_EDAMAGED, "");
    ck_assert_ptr_nonnull(strstr(message, FIRST " is compressed, and a copy of its layout"));
    ASSERT_OK(beck_repair(STORE, NULL, NULL, &error));
    verify_exactly(STORE);
    ck_assert_uint_eq(digest_of_store(STORE), digest);
}

/* With right checksums, as a faulty program would write them. */
TEST_LOOP(refuses_absurd_sizes, 3)
{
    make_compressed_store();
    struct compressed_layout layout = layout_of_first();
    uint8_t bytes[COMPRESSED_MAX_BLOCK];
    if (round == 0) {
        uint64_t offset = block_offset(&layout, 3);
        size_t size = block_offset(&layout, 4) - offset;
        file_read(FIRST, offset, bytes, size);
        put_u16(bytes + 6, UINT16_MAX);
        put_u32(bytes, compressed_block_checksum(&layout, 3, bytes, size));
        file_write(FIRST, offset, bytes, size);
    } else {
        layout.dictionary_size = round == 1 ? UINT32_MAX : layout.dictionary_size;
        layout.length = round == 2 ? MIB(4096) : layout.length;
        beck__compressed_encode_layout(&layout, bytes);
        file_write(FIRST, 0, bytes, COMPRESSED_LAYOUT_SIZE);
        file_write(FIRST, file_size(FIRST) - COMPRESSED_LAYOUT_SIZE, bytes, COMPRESSED_LAYOUT_SIZE);
    }
    beck_reader *reader = open_reader(STORE);
    beck_cursor *cursor;
    const beck_event *event;
    ASSERT_OK(beck_cursor_open(reader, NULL, &cursor, &error));
    while (beck_cursor_next(cursor, &event, NULL) > 0)
        continue;
    ASSERT_FAILS(beck_cursor_next(cursor, &event, &error), BECK_EDAMAGED, FIRST);
    beck_cursor_close(cursor);
    beck_reader_close(reader);
}

TEST(a_rebuild_takes_no_damaged_block_for_a_torn_tail)
{
    make_compressed_store();
    struct compressed_layout layout = layout_of_first();
    for (uint64_t number = 1; number < layout.length / COMPRESSED_UNIT; number++)
        file_flip(FIRST, block_offset(&layout, number));
    shell("cd store; rm -r catalog control partitions/0000000002; cp " FIRST " ../before");
    beck_writer *writer;
    ASSERT_FAILS(beck_writer_open(STORE, NULL, &writer, &error), BECK_EDAMAGED, FIRST);
    shell("cmp before store/" FIRST);
}

TEST_LOOP(a_partition_that_ends_in_a_compressed_segment_goes_on_in_a_new_one, 2)
{
    uint64_t digest = make_compressed_store();
    shell("cd store; rm -r catalog control partitions/0000000002; cp " FIRST " ../before");
    close_writer(open_writer(STORE, NULL));
    ck_assert_uint_eq(digest_of_store(STORE), digest);
    beck_writer *writer = open_writer(
        STORE, WRITER(.durability = (beck_durability)round, .recovery = BECK_RECOVERY_CHECK));
    append_pairs(writer, 2);
    close_writer(writer);
    shell("cmp before store/" FIRST);
    verify_exactly(STORE);
}

TEST(truncate_cuts_within_a_compressed_segment)
{
    make_compressed_store();
    ASSERT_OK(beck_truncate(STORE, 1001, NULL, NULL, &error));
    beck_writer *writer = open_writer(STORE, NULL);
    ck_assert_uint_eq(append_to(writer, "user").version, 502);
    close_writer(writer);
    verify_exactly(STORE);
}

static uint64_t back_up(void)
{
    beck_backup_report report = {.size = sizeof report};
    ASSERT_OK(beck_backup(STORE, test_path("backup"), NULL, &report, &error));
    verify_exactly(test_path("backup"));
    ck_assert_uint_eq(digest_of_store(test_path("backup")), digest_of_store(STORE));
    return report.copied_bytes;
}

TEST(a_repeated_backup_does_not_copy_what_was_only_compressed)
{
    beck_writer *writer = open_writer(STORE, BUFFERED(.segment_bytes = KIB(64)));
    append_pairs(writer, PAIRS);
    ASSERT_OK(beck_writer_flush(writer, &error));
    ck_assert_uint_gt(back_up(), KIB(300));
    ASSERT_OK(beck_writer_compact(writer, ALL, NULL, &error));
    ASSERT_OK(beck_writer_flush(writer, &error));
    ck_assert_uint_lt(back_up(), KIB(1));

    ASSERT_OK(beck_writer_erase_stream(writer, "user", BECK_EXPECT_ANY, &error));
    back_up();
    ck_assert(!store_holds(test_path("backup"), "SECRET"));
    close_writer(writer);
}

TEST_LOOP(a_backup_that_was_compacted_takes_the_next_run, 2)
{
    beck_writer *writer = open_writer(STORE, BUFFERED(.segment_bytes = KIB(64)));
    append_pairs(writer, PAIRS);
    close_writer(writer);
    back_up();
    writer = open_writer(test_path("backup"), NULL);
    ASSERT_OK(beck_writer_compact(writer, round == 0 ? NULL : ALL, NULL, &error));
    close_writer(writer);
    writer = open_writer(STORE, BUFFERED(.segment_bytes = KIB(64)));
    append_pairs(writer, 1);
    close_writer(writer);
    ck_assert_uint_lt(back_up(), round == 0 ? KIB(1) : KIB(64));
    ck_assert_int_eq(compressed_segments(test_path("backup")), 5);
}

TEST(a_full_disk_loses_nothing_and_leaves_no_draft)
{
    beck_writer *writer = open_faulty_writer(BUFFERED(.segment_bytes = KIB(64)));
    append_pairs(writer, PAIRS);
    ASSERT_OK(beck_writer_checkpoint(writer, &error));
    uint64_t digest = digest_of_store(STORE);
    faults.fail_write = ENOSPC;
    ASSERT_FAILS(beck_writer_compact(writer, NULL, NULL, &error), BECK_ENOSPACE, "not all");
    faults.fail_write = 0;
    ck_assert(compressed_segments(STORE) == 0 && !file_exists("partitions/erase.new"));
    ASSERT_OK(beck_writer_compact(writer, NULL, NULL, &error));
    close_writer(writer);
    ck_assert(compressed_segments(STORE) == 5 && digest_of_store(STORE) == digest);
}

/* Power loss after a clean close can undo the removal of a draft. */
TEST(a_draft_in_a_closed_store_goes_with_the_next_writer)
{
    make_compressed_store();
    shell("cd store/partitions && for d in erase floor tier; do cp 0000000001 $d.new; done");
    beck_writer *writer = open_writer(STORE, NULL);
    ck_assert_int_eq(beck_writer_report(writer)->way, BECK_OPENED_CATALOG);
    shell("! ls store/partitions | grep new");
    close_writer(writer);
}

TEST(a_damaged_segment_stays_as_it_is_and_the_others_are_compressed)
{
    beck_writer *writer = open_writer(STORE, BUFFERED(.segment_bytes = KIB(64)));
    append_pairs(writer, PAIRS);
    file_flip("partitions/0000000002", 30000);
    shell("cp store/partitions/0000000002 before");
    ASSERT_FAILS(beck_writer_compact(writer, NULL, NULL, &error), BECK_EDAMAGED, "0000000002");
    close_writer(writer);
    shell("cmp before store/partitions/0000000002");
    ck_assert_int_eq(compressed_segments(STORE), 4);
}

static void *read_all(void *reader)
{
    for (int i = 0; i < 3; i++) {
        beck_cursor *cursor;
        uint64_t count = 0;
        ASSERT_OK(beck_cursor_open(reader, READ(.reverse = i == 1), &cursor, &error));
        while (step(cursor) != NULL)
            count++;
        REQUIRE(count == 2 * (uint64_t)PAIRS, "a read has missed events");
        beck_cursor_close(cursor);
    }
    return NULL;
}

TEST(threads_share_a_reader_of_compressed_segments)
{
    make_compressed_store();
    beck_reader *reader = open_reader(STORE);
    pthread_t threads[POOL_SCRATCH_SLOTS + 2];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, read_all, reader), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    beck_reader_close(reader);
}
