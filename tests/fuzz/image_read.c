/* Reading a store that may be anything, past every failure. */
#include "base/hash.h"
#include "fuzz/image.h"

enum { MAX_STEPS = 300 };

struct survey {
    beck_reader *reader;
    uint64_t digest;
    beck_error latest;
    beck_error first;
};

/* Passes `rc` on. */
static int note(struct survey *survey, int rc)
{
    HOLDS(rc >= 0 || (survey->latest.code == rc && survey->latest.message[0] != '\0'));
    if (rc < 0 && survey->first.code == 0)
        survey->first = survey->latest;
    return rc;
}

static void add_bytes(struct survey *survey, const void *bytes, size_t size)
{
    survey->digest = hash_bytes(bytes, size, survey->digest);
}

static void add_text(struct survey *survey, const char *text)
{
    add_bytes(survey, text, strlen(text));
}

static void add_event(struct survey *survey, const beck_event *event)
{
    add_bytes(survey, (uint64_t[]){event->position, event->version}, 2 * sizeof(uint64_t));
    add_text(survey, event->stream);
    add_text(survey, event->type);
    add_text(survey, event->key != NULL ? event->key : "");
    for (size_t i = 0; i < event->tag_count; i++)
        add_text(survey, event->tags[i]);
    add_bytes(survey, event->metadata, event->metadata_size);
    add_bytes(survey, event->payload, event->payload_size);
}

static void read_events(struct survey *survey, const beck_read_options *options)
{
    beck_cursor *cursor;
    if (note(survey, beck_cursor_open(survey->reader, options, &cursor, &survey->latest)) < 0)
        return;
    const beck_event *event;
    for (int steps = 0;
         steps < MAX_STEPS && note(survey, beck_cursor_next(cursor, &event, &survey->latest)) > 0;
         steps++)
        add_event(survey, event);
    beck_cursor_close(cursor);
}

/* A count has no limit on its steps, so it shows a walk that does not end. */
static void count_and_read(struct survey *survey, const char *json, beck_read_options options)
{
    beck_query *query = beck_query_parse(json, strlen(json));
    HOLDS(beck_query_check(query, NULL) == 0);
    options.query = query;
    read_events(survey, &options);
    beck_cursor *cursor;
    uint64_t count;
    if (note(survey, beck_cursor_open(survey->reader, &options, &cursor, &survey->latest)) == 0 &&
        note(survey, beck_cursor_count(cursor, &count, &survey->latest)) == 0)
        add_bytes(survey, &count, sizeof count);
    beck_cursor_close(cursor);
    beck_query_free(query);
}

static void read_queries(struct survey *survey)
{
    count_and_read(survey, "{\"items\":[{\"types\":[\"T\",\"U\"],\"tags\":[\"t\"]}]}",
                   *READ(.after = 2));
    count_and_read(survey, "{\"type\":\"T\"}", *READ(.reverse = true));
    count_and_read(survey, "{\"not\":{\"type\":\"T\"}}", *READ(.after = 1));
    count_and_read(survey, "{\"not\":{\"all\":[]}}", *READ(.stream = "a-1", .last = 2));
    count_and_read(survey, "{\"any\":[{\"all\":[]},{\"tag\":\"t\"}]}", *READ(.reverse = true));
}

static void read_origin(struct survey *survey, const beck_index_info *info)
{
    void *metadata = NULL;
    char *json = NULL;
    size_t size;
    if (info->kind == BECK_KIND_STREAM &&
        note(survey, beck_reader_stream_metadata(survey->reader, info->name, &metadata, &size,
                                                 &survey->latest)) == 0)
        add_bytes(survey, metadata, size);
    if (info->kind == BECK_KIND_DERIVED &&
        note(survey, beck_reader_definition(survey->reader, info->name, &json, &survey->latest)) ==
            0)
        add_text(survey, json);
    free(metadata);
    free(json);
}

static void read_indexes(struct survey *survey, beck_kind kind)
{
    static beck_query *(*const select[])(const char *) = {
        beck_query_stream, beck_query_category, beck_query_type, beck_query_tag, beck_query_stream};
    beck_list *list;
    if (note(survey, beck_list_open(survey->reader, LIST(.kind = kind), &list, &survey->latest)) <
        0)
        return;
    const beck_index_info *info;
    for (int steps = 0;
         steps < MAX_STEPS && note(survey, beck_list_next(list, &info, &survey->latest)) > 0;
         steps++) {
        add_text(survey, info->name);
        add_text(survey, info->partition);
        add_bytes(survey, &info->version, sizeof info->version);
        read_origin(survey, info);
        beck_query *query = select[kind](info->name);
        read_events(survey, READ(.query = query));
        beck_query_free(query);
    }
    beck_list_close(list);
}

static void read_changes(struct survey *survey)
{
    beck_watch *watch;
    beck_watch_options options = {.size = sizeof options, .from_commit = 1};
    if (note(survey, beck_watch_open(survey->reader, &options, &watch, &survey->latest)) < 0)
        return;
    for (int steps = 0; steps < MAX_STEPS; steps++) {
        const beck_change *change;
        int rc = beck_watch_next(watch, 0, &change, &survey->latest);
        if (rc == BECK_ETIMEDOUT || note(survey, rc) < 0)
            break;
        add_text(survey, change->stream);
    }
    beck_watch_close(watch);
}

static void read_commits(struct survey *survey)
{
    beck_commit_cursor *cursor;
    const beck_whole_commit *commit;
    if (note(survey, beck_commit_cursor_open(survey->reader, NULL, &cursor, &survey->latest)) < 0)
        return;
    for (int steps = 0; steps < MAX_STEPS &&
                        note(survey, beck_commit_cursor_next(cursor, &commit, &survey->latest)) > 0;
         steps++)
        add_bytes(survey, &commit->mark, sizeof commit->mark);
    beck_commit_cursor_close(cursor);
}

int image_read(beck_io_mode io, uint64_t *digest, beck_error *error)
{
    struct survey survey = {0};
    int rc = beck_reader_open(image_path(), READER(.io = io), &survey.reader, error);
    if (rc < 0)
        return rc;
    beck_stat stat = {.size = sizeof stat};
    note(&survey, beck_reader_stat(survey.reader, &stat, &survey.latest));
    read_events(&survey, NULL);
    read_events(&survey, READ(.reverse = true, .since_us = 5, .limit = 3));
    read_events(&survey, READ(.stream = "a-1", .from = -3));
    read_events(&survey, READ(.stream = "b-1", .last = 2));
    read_queries(&survey);
    for (beck_kind kind = 0; kind <= BECK_KIND_DERIVED; kind++)
        read_indexes(&survey, kind);
    read_changes(&survey);
    read_commits(&survey);
    beck_reader_close(survey.reader);
    *digest = survey.digest;
    *error = survey.first;
    return survey.first.code;
}
