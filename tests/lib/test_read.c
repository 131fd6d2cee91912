#include <pthread.h>

#include "support/faults.h"

static beck_writer *writer;
static beck_reader *reader;

static void begin(const beck_writer_options *options)
{
    writer = open_writer(STORE, options);
    reader = open_reader(STORE);
}

static void end(void)
{
    beck_reader_close(reader);
    close_writer(writer);
}

/* "odd" gets 1 3 5 7 9, and "even" 2 4 6 8 10. */
static void begin_with_ten(void)
{
    begin(NULL);
    for (int i = 1; i <= 10; i++)
        append_to(writer, i % 2 ? "odd" : "even");
}

static beck_cursor *open_cursor(const beck_read_options *options)
{
    beck_cursor *cursor;
    ASSERT_OK(beck_cursor_open(reader, options, &cursor, &error));
    return cursor;
}

#define ASSERT_READS(expected, ...)                                                                \
    ck_assert_str_eq(positions_of(reader, READ(__VA_ARGS__)), expected)

static void assert_announces(uint64_t expected, const char *positions,
                             const beck_read_options *options)
{
    beck_cursor *cursor = open_cursor(options);
    append_to(writer, "later");
    uint64_t position;
    ASSERT_OK(beck_cursor_final_position(cursor, &position, &error));
    ck_assert_uint_eq(position, expected);
    ck_assert_str_eq(positions_left(cursor), positions);
    ck_assert_uint_eq(beck_cursor_position(cursor), expected);
    beck_cursor_close(cursor);
}

TEST(announces_its_final_position_without_moving)
{
    begin_with_ten();
    assert_announces(10, "1 3 5 7 9", READ(.stream = "odd"));
    assert_announces(3, "1 3", READ(.stream = "odd", .limit = 2));
    assert_announces(7, "9 7", READ(.stream = "odd", .limit = 2, .reverse = true));
    assert_announces(13, "1 3 5 7 9", READ(.stream = "odd", .limit = 6));
    assert_announces(4, "1 3", READ(.stream = "odd", .to = 2));
    end();
}

TEST(takes_ranges_of_positions_and_versions)
{
    begin_with_ten();
    ASSERT_READS("3 4 5", .from = 3, .to = 5);
    ASSERT_READS("8 9", .from = -3, .to = -2);
    ASSERT_READS("5 4 3", .stream = "_all", .from = 3, .to = 5, .reverse = true);
    ASSERT_READS("9 10", .after = 8);
    ASSERT_READS("2 1", .before = 3, .reverse = true);
    ASSERT_READS("1", .from = INT64_MIN, .to = -10);
    ASSERT_READS("", .to = -11);
    ASSERT_READS("", .from = 6, .to = 5);
    ASSERT_READS("", .after = UINT64_MAX);

    ASSERT_READS("4 6", .stream = "even", .from = 2, .to = 3);
    ASSERT_READS("7 9", .stream = "odd", .from = -2);
    ASSERT_READS("7 5", .stream = "odd", .to = -2, .after = 3, .reverse = true);
    ASSERT_READS("5 7", .stream = "odd", .last = 3, .limit = 2);
    ASSERT_READS("9 7", .stream = "odd", .last = 3, .limit = 2, .reverse = true);
    ASSERT_READS("", .stream = "unknown", .from = -1);
    end();
}

static uint64_t resume_position(const beck_read_options *options, uint64_t count)
{
    beck_cursor *cursor = open_cursor(options);
    positions_left(cursor);
    uint64_t position = beck_cursor_position(cursor);
    beck_cursor_close(cursor);

    uint64_t counted;
    cursor = open_cursor(options);
    ASSERT_OK(beck_cursor_count(cursor, &counted, &error));
    ck_assert_uint_eq(counted, count);
    ck_assert_uint_eq(beck_cursor_position(cursor), position);
    beck_cursor_close(cursor);
    return position;
}

TEST(resumes_at_the_head_unless_it_was_cut_short)
{
    begin_with_ten();
    ck_assert_uint_eq(resume_position(READ(.stream = "odd"), 5), 10);
    ck_assert_uint_eq(resume_position(READ(.stream = "odd", .limit = 2), 2), 3);
    ck_assert_uint_eq(resume_position(READ(.stream = "none"), 0), 10);
    ck_assert_uint_eq(resume_position(READ(.after = 4, .limit = 3), 3), 7);
    ck_assert_uint_eq(resume_position(READ(.to = 5), 5), 5);
    ck_assert_uint_eq(resume_position(READ(.stream = "odd", .to = 2), 2), 4);
    end();
}

static void append_at(int64_t time_us)
{
    beck_commit *commit = commit_to("s");
    beck_commit_set_time(commit, time_us);
    ASSERT_OK(beck_writer_commit(writer, commit, NULL, &error));
    beck_commit_free(commit);
}

TEST(seeks_by_time_also_while_it_follows)
{
    begin(NULL);
    beck_cursor *follower = open_cursor(READ(.since_us = 20, .until_us = 40));
    const char *followed = "";
    for (int i = 2; i < 10; i++) {
        append_at(i / 2 * INT64_C(10));
        if (beck_cursor_wait(follower, 0, NULL) > 0)
            followed = text_of("%s%s", followed, positions_left(follower));
    }
    ck_assert_str_eq(followed, "3456");
    ck_assert_int_eq(beck_cursor_wait(follower, BECK_FOREVER, NULL), 0);
    beck_cursor_close(follower);
    ASSERT_READS("6 5", .since_us = 21, .until_us = 31, .reverse = true);
    ASSERT_READS("", .since_us = 41);
    ASSERT_READS("", .until_us = -1);
    end();
}

static bool is_third(void *context, const beck_event *event)
{
    return context == NULL && event->position % 3 == 0;
}

TEST(filters_before_it_takes_the_last_and_the_limit)
{
    begin_with_ten();
    ASSERT_READS("3 9", .stream = "odd", .filter = is_third);
    ASSERT_READS("6", .filter = is_third, .last = 2, .limit = 1);
    ASSERT_READS("9 6 3", .filter = is_third, .last = 7, .reverse = true);
    ck_assert_uint_eq(resume_position(READ(.filter = is_third), 3), 10);
    end();
}

TEST(finds_categories_at_every_depth)
{
    begin(NULL);
    const char *streams[] = {"user-1", "user/a3/x", "user/a3-y", "users-1", "user", "-user"};
    for (size_t i = 0; i < 6; i++)
        append_to(writer, streams[i]);
    ck_assert_str_eq(positions_in(reader, beck_query_category("user")), "1 2 3");
    ck_assert_str_eq(positions_in(reader, beck_query_category("user/a3")), "2 3");
    ck_assert_str_eq(positions_in(reader, beck_query_category("use")), "");
    ck_assert_str_eq(names_of(reader, LIST(.kind = BECK_KIND_CATEGORY)),
                     "user=3 user/a3=2 users=1");
    end();
}

TEST_LOOP(reads_an_index_at_every_length_while_it_moves, 3)
{
    begin(WRITER(.durability = BECK_DURABILITY_BUFFERED, .max_packed_entries = 100,
                 .io = (beck_io_mode)round, .segment_bytes = 8192));
    beck_cursor *follower = open_cursor(READ(.stream = "s"));
    beck_cursor *early = NULL;
    for (int version = 1; version <= 1500; version++) {
        append_to(writer, "other");
        append_to(writer, "s");
        if (version == 3)
            early = open_cursor(READ(.stream = "s"));
        ck_assert_int_eq(beck_cursor_wait(follower, 0, NULL), 1);
        ck_assert_str_eq(positions_left(follower), text_of("%d", 2 * version));
        ASSERT_READS(text_of("%d", version + version % 2), .stream = "s", .reverse = true,
                     .before = version + 2, .limit = 1);
    }
    ck_assert_str_eq(positions_left(early), "2 4 6");
    beck_cursor_close(early);
    beck_cursor_close(follower);
    end();
}

static void *append_soon(void *stream)
{
    pause_briefly();
    append_to(writer, stream);
    return NULL;
}

TEST(follows_across_writers_until_its_bound)
{
    begin_with_ten();
    beck_cursor *cursor = open_cursor(READ(.stream = "new", .to = 2));
    ck_assert_str_eq(positions_left(cursor), "");
    ASSERT_FAILS(beck_cursor_wait(cursor, 1, &error), BECK_ETIMEDOUT, "no new event");
    for (int position = 11; position <= 12; position++) {
        pthread_t thread;
        pthread_create(&thread, NULL, append_soon, "new");
        ck_assert_int_eq(beck_cursor_wait(cursor, BECK_FOREVER, NULL), 1);
        ck_assert_str_eq(positions_left(cursor), text_of("%d", position));
        pthread_join(thread, NULL);
        close_writer(writer);
        writer = open_writer(STORE, WRITER(.recovery = BECK_RECOVERY_REBUILD));
    }
    ck_assert_int_eq(beck_cursor_wait(cursor, BECK_FOREVER, NULL), 0);
    beck_cursor_close(cursor);
    end();
}

TEST(lists_old_and_new_names_in_order_by_prefix_and_in_pages)
{
    begin(WRITER(.durability = BECK_DURABILITY_BUFFERED, .checkpoint_interval_ms = NEVER_MS));
    const char *expected = "";
    for (int i = 100; i < 400; i += 2)
        append_to(writer, text_of("s%d", i));
    ASSERT_OK(beck_writer_checkpoint(writer, &error));
    for (int i = 100; i < 400; i++) {
        append_to(writer, text_of("s%d", i));
        expected = text_of("%s s%d=%d", expected, i, 2 - i % 2);
    }
    ck_assert_str_eq(names_of(reader, NULL), expected + 1);
    ck_assert_str_eq(names_of(reader, LIST(.prefix = "s25", .after = "s256")),
                     "s257=1 s258=2 s259=1");
    ck_assert_str_eq(names_of(reader, LIST(.prefix = "s399", .after = "a")), "s399=1");
    ck_assert_str_eq(names_of(reader, LIST(.prefix = "s1", .after = "s2")), "");
    ck_assert_str_eq(names_of(reader, LIST(.kind = BECK_KIND_TYPE)), "T=450");
    end();
}

static void assert_stops_at_damage(const beck_read_options *options, const char *text)
{
    beck_cursor *cursor = open_cursor(options);
    const beck_event *event;
    ck_assert_int_eq(beck_cursor_next(cursor, &event, NULL), 1);
    for (int again = 0; again < 2; again++)
        ASSERT_FAILS(beck_cursor_next(cursor, &event, &error), BECK_EDAMAGED, text);
    beck_cursor_close(cursor);
}

TEST(reports_any_damaged_byte_of_a_record)
{
    const char *segment = "partitions/0000000001";
    begin(WRITER(.flush_interval_ms = NEVER_MS));
    append_to(writer, "before");
    append_to(writer, "victim");
    uint64_t last = file_find(segment, "victim.") + strlen("victim");
    for (uint64_t at = last - 71; at <= last; at++) {
        file_flip(segment, at);
        assert_stops_at_damage(NULL, "partitions/0000000001 is damaged");
        file_flip(segment, at);
    }
    ASSERT_READS("1 2", .limit = 0);
    end();
}

TEST(reports_damaged_index_entries)
{
    begin_with_ten();
    file_flip("indexes/packed.1", 8);
    assert_stops_at_damage(READ(.stream = "odd"), "indexes/packed.1 is damaged at byte 8");
    uint64_t first;
    file_read("indexes/all.1", 0, &first, 8);
    file_write("indexes/all.1", 8, &first, 8);
    assert_stops_at_damage(NULL, "position 2: the primary index leads to another record");
    file_flip("indexes/all.1", 9);
    assert_stops_at_damage(NULL, "either the primary index is wrong (run beck reindex");
    end();
}

/* The wait moves the cursor to the new writer's files while it still has positions to judge. */
TEST(follower_goes_on_in_the_middle_of_a_batch_after_a_rebuild)
{
    writer = open_writer(STORE, WRITER(.max_packed_entries = -1));
    beck_query *source = beck_query_stream("a");
    ASSERT_OK(beck_writer_derive(writer, "d", source, &error));
    for (int i = 0; i < 3; i++)
        append_to(writer, "a");
    reader = open_reader(STORE);
    const char *text = "{\"any\":[{\"stream\":\"d\"},{\"match\":{\"payload\":{\"n\":1}}}]}";
    beck_query *query = beck_query_parse(text, strlen(text));
    beck_cursor *cursor;
    const beck_event *event;
    ASSERT_OK(beck_cursor_open(reader, READ(.query = query), &cursor, &error));
    ck_assert_int_eq(beck_cursor_next(cursor, &event, NULL), 1);

    close_writer(writer);
    writer = open_writer(STORE, WRITER(.recovery = BECK_RECOVERY_REBUILD));
    append_to(writer, "a");
    ck_assert_int_eq(beck_cursor_wait(cursor, 0, NULL), 1);
    ck_assert_str_eq(positions_left(cursor), "2 3 4");
    beck_cursor_close(cursor);
    beck_query_free(query);
    beck_query_free(source);
    beck_reader_close(reader);
    close_writer(writer);
}

TEST(follower_announces_its_final_position_after_a_rebuild)
{
    writer = open_writer(STORE, NULL);
    append_to(writer, "a");
    reader = open_reader(STORE);
    beck_query *query = beck_query_not(beck_query_stream("b"));
    beck_cursor *cursor;
    ASSERT_OK(beck_cursor_open(reader, READ(.query = query), &cursor, &error));
    ck_assert_str_eq(positions_left(cursor), "1");
    append_to(writer, "a");
    ck_assert_int_eq(beck_cursor_wait(cursor, 0, NULL), 1);
    close_writer(writer);
    writer = open_writer(STORE, WRITER(.recovery = BECK_RECOVERY_REBUILD));

    uint64_t position;
    ASSERT_OK(beck_cursor_final_position(cursor, &position, &error));
    ck_assert_uint_eq(position, 2);
    ck_assert_str_eq(positions_left(cursor), "2");
    beck_cursor_close(cursor);
    beck_query_free(query);
    beck_reader_close(reader);
    close_writer(writer);
}

enum { MANY = 100000 };

/* Every search of these takes long, each in another loop of the library. */
static const struct {
    const char *query;
    uint64_t count;
} long_searches[] = {
    {"{\"match\":{\"payload\":2}}", 0},
    {"{\"match\":{\"payload\":1}}", MANY / 1000},
    {"{\"match\":{\"payload\":0}}", MANY - MANY / 1000},
    {"{\"type\":\"T\"}", MANY},
    {"{\"not\":{\"type\":\"T\"}}", 0},
    {"{\"not\":{\"not\":{\"tag\":\"none\"}}}", 0},
    {"{\"all\":[{\"tag\":\"even\"},{\"tag\":\"odd\"}]}", 0},
};

static void begin_with_many(void)
{
    begin(NULL);
    beck_commit *commit = beck_commit_new();
    beck_commit_add_stream(commit, "s", BECK_EXPECT_ANY);
    for (int i = 0; i < MANY; i++) {
        beck_commit_add_event(commit, "T", i % 1000 == 0 ? "1" : "0", 1);
        beck_commit_add_tag(commit, i % 2 ? "odd" : "even");
    }
    ASSERT_OK(beck_writer_commit(writer, commit, NULL, &error));
    beck_commit_free(commit);
}

static bool read_flag(void *flag)
{
    return *(bool *)flag;
}

TEST(a_cancel_ends_every_long_search_and_a_count_goes_on_afterwards)
{
    begin_with_many();
    for (size_t i = 0; i < sizeof long_searches / sizeof *long_searches; i++) {
        const char *json = long_searches[i].query;
        beck_query *query = beck_query_parse(json, strlen(json));
        bool gives_up = true;
        beck_read_options options = {sizeof options, .query = query, .last = MANY,
                                     .is_cancelled = read_flag, .context = &gives_up};
        beck_cursor *cursor;
        ASSERT_FAILS(beck_cursor_open(reader, &options, &cursor, &error), BECK_EINTERRUPTED,
                     "the search was cancelled");

        options.last = 0;
        cursor = open_cursor(&options);
        uint64_t total = 0;
        uint64_t count;
        int cancels = 0;
        for (; beck_cursor_count(cursor, &count, NULL) == BECK_EINTERRUPTED; cancels++)
            total += count;
        ck_assert_msg(cancels > 0, "%s", json);
        ck_assert_uint_eq(total + count, long_searches[i].count);
        beck_cursor_close(cursor);

        gives_up = false;
        options.last = MANY;
        cursor = open_cursor(&options);
        beck_cursor_interrupt(cursor);
        ASSERT_FAILS(beck_cursor_count(cursor, &count, &error), BECK_EINTERRUPTED, "on request");
        beck_cursor_close(cursor);
        beck_query_free(query);
    }
    end();
}

TEST(a_consumer_keeps_its_time_out_in_a_long_intersection)
{
    begin_with_many();
    beck_commit *commit = commit_to("s");
    beck_commit_add_tag(commit, "even");
    beck_commit_add_tag(commit, "odd");
    ASSERT_OK(beck_writer_commit(writer, commit, NULL, &error));
    beck_commit_free(commit);

    /* Each member of a union adds its seeks. */
    beck_query *query = beck_query_any();
    for (int i = 0; i < 3; i++) {
        beck_query *both = beck_query_add(beck_query_all(), beck_query_tag("even"));
        beck_query_add(query, beck_query_add(both, beck_query_tag("odd")));
    }
    beck_consumer *consumer;
    beck_consumer_options options = {sizeof options, .query = query};
    ASSERT_OK(beck_consumer_open(reader, test_path("checkpoint"), &options, &consumer, &error));
    const beck_event *event;
    int time_outs = 0;
    while (beck_consumer_next(consumer, 0, &event, NULL) == BECK_ETIMEDOUT)
        time_outs++;
    ck_assert_int_gt(time_outs, 0);
    ck_assert_ptr_nonnull(event);
    ck_assert_uint_eq(event->position, MANY + 1);
    beck_consumer_close(consumer);
    beck_query_free(query);
    end();
}
