/* What a checkpoint lives through: another spelling of its query, trims, deletions and moves. */
#include <stdio.h>

#include "support/store.h"

#define CHECKPOINT test_path("checkpoint")

static beck_reader *reader;

static int open_consumer(const char *json, beck_consumer **consumer, beck_error *error)
{
    beck_query *query = beck_query_parse(json, strlen(json));
    beck_consumer_options options = {sizeof options, .query = query};
    int rc = beck_consumer_open(reader, CHECKPOINT, &options, consumer, error);
    beck_query_free(query);
    return rc;
}

static const char *drain(beck_consumer *consumer)
{
    const char *text = "";
    const beck_event *event;
    beck_error failure;
    for (int rc; (rc = beck_consumer_next(consumer, 0, &event, &failure)) != BECK_ETIMEDOUT;) {
        ck_assert_msg(rc >= 0, "%s", failure.message);
        if (rc > 0)
            text = text_of("%s%s%d", text, text[0] == '\0' ? "" : " ", (int)event->position);
    }
    return text;
}

/* Runs a consumer until it has caught up. */
static const char *consume(const char *json)
{
    beck_consumer *consumer;
    ASSERT_OK(open_consumer(json, &consumer, &error));
    const char *positions = drain(consumer);
    ASSERT_OK(beck_consumer_save(consumer, &error));
    beck_consumer_close(consumer);
    return positions;
}

static beck_writer *start(void)
{
    beck_writer *writer = open_writer(STORE, NULL);
    reader = open_reader(STORE);
    return writer;
}

static void finish(beck_writer *writer)
{
    beck_reader_close(reader);
    close_writer(writer);
}

static void trim(beck_writer *writer, uint64_t before, bool forgets)
{
    beck_trim_options options = {sizeof options, before, .forget_names = forgets};
    ASSERT_OK(beck_writer_trim(writer, &options, NULL, &error));
}

/* The queries of a row mean the same, and those of two rows do not. ' stands for ". */
static const char *const spellings[][4] = {
    {"{'any':[{'type':'A'},{'type':'B'}]}",
     "{'any':[{'type':'B'},{'any':[{'type':'A'},{'type':'B'}]}]}",
     "{'items':[{'types':['B','A']}]}", "{'match':{'type':['B','A']}}"},
    {"{'all':[{'type':'A'},{'type':'B'}]}", "{'all':[{'all':[{'type':'B'}]},{},{'type':'A'}]}"},
    {"{'all':[{'type':'A'},{'tag':'g'}]}", "{'items':[{'tags':['g'],'types':['A']}]}",
     "{'match':{'tags':{'$has':'g'},'type':{'$eq':'A'}}}"},
    {"{'match':{'payload':{'a':1,'b':'x'}}}", "{'match':{'payload':{'b':['\\u0078'],'a':10e-1}}}",
     "{'all':[{'match':{'payload':{'b':'x'}}},{'match':{'payload':{'a':1}}}]}"},
    {"{'match':{'payload':{'a':'1','b':'x'}}}"},
    {"{'match':{'metadata':{'a':1,'b':'x'}}}"},
    {"{'match':{'payload':{'a':{'b':'x'}}}}"},
    {"{'match':{'payload':{'a':{}}}}"},
    {"{'match':{'payload':{'a':{'$gt':1}}}}"},
    {"{'match':{'payload':{'a':{'$gte':1}}}}"},
    {"{'match':{'payload':{'a':true}}}"},
    {"{'match':{'payload':{'a':'true'}}}"},
    {"{'match':{'payload':{'a':null}}}"},
    {"{'match':{'payload':{'a':'null'}}}"},
    {"{'stream':'A'}"},
    {"{'match':{'stream':'A'}}"},
    {"{'category':'A'}"},
    {"{'tag':'A'}"},
    {"{'type':'A'}", "{'any':[{'type':'A'},{'type':'A'}]}"},
    {"{'any':[]}", "{'match':{'type':[]}}"},
    {"{}", "{'stream':'_all'}", "{'items':[]}", "{'match':{}}"},
};

static const char *json_of(const char *spelling)
{
    char *json = (char *)text_of("%s", spelling);
    for (char *at = json; (at = strchr(at, '\'')) != NULL;)
        *at = '"';
    return json;
}

TEST(a_query_that_means_the_same_resumes_and_no_other)
{
    beck_writer *writer = start();
    size_t rows = sizeof spellings / sizeof spellings[0];
    for (size_t row = 0; row < rows; row++) {
        remove(CHECKPOINT);
        consume(json_of(spellings[row][0]));
        for (size_t i = 0; i < rows * 4; i++) {
            const char *other = spellings[i / 4][i % 4];
            beck_consumer *consumer = NULL;
            int expected = i / 4 == row ? 0 : BECK_EMISMATCH;
            ck_assert_msg(other == NULL ||
                              open_consumer(json_of(other), &consumer, NULL) == expected,
                          "%s and %s", spellings[row][0], other);
            beck_consumer_close(consumer);
        }
    }
    finish(writer);
}

TEST(damage_behind_a_trim_stops_a_running_consumer)
{
    const char *query = json_of("{'stream':'a'}");
    beck_writer *writer = start();
    append_to(writer, "a");
    beck_consumer *consumer;
    ASSERT_OK(open_consumer(query, &consumer, &error));
    ck_assert_str_eq(drain(consumer), "1");
    append_to(writer, "b");
    append_to(writer, "b");
    append_to(writer, "a");
    trim(writer, 4, false);

    shell("mv store/partitions/floor floor");
    const beck_event *event;
    ASSERT_FAILS(beck_consumer_next(consumer, 0, &event, &error), BECK_EDAMAGED,
                 "floor is missing");
    shell("mv floor store/partitions/floor");
    ck_assert_str_eq(drain(consumer), "4");
    beck_consumer_close(consumer);
    finish(writer);
}

TEST_LOOP(only_a_trim_that_takes_a_selected_event_stops_a_consumer, 5)
{
    const char *query = json_of(
        (const char *[]){"{'stream':'rare-1'}", "{'category':'rare'}", "{'stream':'derived'}",
                         "{'all':[{'type':'T'},{'any':[{'category':'rare'},{'tag':'none'}]}]}",
                         "{'match':{'stream':'rare-1'}}"}[round]);
    beck_writer *writer = start();
    derive_from(writer, "derived", json_of("{'category':'rare'}"));
    append_to(writer, "rare-1");
    ck_assert_str_eq(consume(query), "1");
    beck_consumer *consumer;
    ASSERT_OK(open_consumer(query, &consumer, &error));
    append_to(writer, "noise");
    append_to(writer, "noise");
    append_to(writer, "rare-1");
    trim(writer, 4, false);
    ck_assert_str_eq(drain(consumer), "4");
    beck_consumer_close(consumer);

    beck_consumer_info info = {.size = sizeof info};
    ASSERT_OK(beck_consumer_inspect(reader, CHECKPOINT, &info, NULL, &error));
    ck_assert(info.position == 1 && info.pending == 1 && info.running == 0);
    trim(writer, 5, false);
    ASSERT_FAILS(open_consumer(query, &consumer, &error), BECK_ETRIMMED, "--reset");
    info.position = 0;
    ASSERT_FAILS(beck_consumer_inspect(reader, CHECKPOINT, &info, NULL, &error), BECK_ETRIMMED, "");
    ck_assert_uint_eq(info.position, 1);
    finish(writer);
}

TEST(a_forgotten_name_may_have_had_events)
{
    beck_writer *writer = start();
    append_to(writer, "noise");
    consume("{\"stream\":\"rare\"}");
    append_to(writer, "rare");
    trim(writer, 3, true);
    beck_consumer *consumer;
    ASSERT_FAILS(open_consumer("{\"stream\":\"rare\"}", &consumer, &error), BECK_ETRIMMED, "");
    finish(writer);
}

TEST_LOOP(a_consumer_gets_what_was_deleted_since_its_start, 2)
{
    const char *query =
        json_of(round == 0 ? "{'stream':'a'}" : "{'any':[{'stream':'a'},{'match':{'payload':1}}]}");
    beck_writer *writer = start();
    append_to(writer, "a");
    ASSERT_OK(beck_writer_delete_stream(writer, "a", BECK_EXPECT_ANY, &error));
    append_to(writer, "a");
    ck_assert_str_eq(consume(query), "2");
    for (int i = 0; i < 2; i++) {
        append_to(writer, "a");
        ASSERT_OK(beck_writer_delete_stream(writer, "a", BECK_EXPECT_ANY, &error));
    }
    ck_assert_str_eq(consume(query), "3 4");
    beck_consumer *consumer;
    ASSERT_OK(open_consumer(query, &consumer, &error));
    append_to(writer, "a");
    ASSERT_OK(beck_writer_delete_stream(writer, "a", BECK_EXPECT_ANY, &error));
    append_to(writer, "a");
    ck_assert_str_eq(drain(consumer), "5 6");
    beck_consumer_close(consumer);
    finish(writer);
}

TEST_LOOP(the_deletion_of_a_derived_stream_is_an_error_if_it_costs_events, 2)
{
    const char *query = "{\"stream\":\"d\"}";
    beck_writer *writer = start();
    derive_from(writer, "d", "{\"stream\":\"a\"}");
    append_to(writer, "a");
    ck_assert_str_eq(consume(query), "1");
    append_to(writer, round == 0 ? "a" : "b");
    ASSERT_OK(beck_writer_delete_stream(writer, "d", BECK_EXPECT_ANY, &error));
    beck_consumer *consumer;
    if (round == 0)
        ASSERT_FAILS(open_consumer(query, &consumer, &error), BECK_EMISMATCH, "was deleted before");
    else
        ck_assert_str_eq(consume(query), "");
    finish(writer);
}

TEST(a_cursor_reads_a_list_of_positions)
{
    beck_writer *writer = start();
    beck_commit *commit = commit_to("a b c d e f");
    ASSERT_OK(beck_writer_commit(writer, commit, NULL, &error));
    beck_commit_free(commit);
    append_to(writer, "g");
    const uint64_t positions[] = {2, 3, 7, 8, 1};
    beck_read_options options = {sizeof options, .positions = positions, .position_count = 3};
    ck_assert_str_eq(positions_of(reader, &options), "2 3 7");
    beck_cursor *cursor;
    options.position_count = 4;
    ASSERT_FAILS(beck_cursor_open(reader, &options, &cursor, &error), BECK_ERANGE, "past the head");
    options.position_count = 5;
    ASSERT_FAILS(beck_cursor_open(reader, &options, &cursor, &error), BECK_EINVAL, "ascend");
    options.position_count = 3;
    trim(writer, 7, false);
    ASSERT_FAILS(beck_cursor_open(reader, &options, &cursor, &error), BECK_ETRIMMED, "trimmed");
    finish(writer);
}
