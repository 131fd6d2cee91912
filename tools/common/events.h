/* Selecting events by options, and printing them. */
#ifndef BECK_COMMON_EVENTS_H
#define BECK_COMMON_EVENTS_H

#include "options.h"
#include "output.h"

struct events_settings {
    /* Becomes part of the query, since a consumer has no option for a stream. */
    const char *stream;
    const char *category;
    struct words types;
    struct words tags;
    const char *match;
    const char *query;
    struct number after;
    struct number limit;
    bool payload;
};

struct read_settings {
    struct events_settings events;
    struct number from;
    struct number to;
    struct number before;
    struct number since;
    struct number until;
    struct number last;
    bool reverse;
    bool count;
    bool whole;
};

/* clang-format off */
#define SELECT_OPTIONS(settings)                                                                   \
    {"--category", "C", "only streams whose name starts with C- or C/",                            \
     .text = &(settings)->category},                                                               \
    {"--type", "T", "only this type; if repeated, any of them", .words = &(settings)->types},      \
    {"--tag", "G", "only events with this tag; if repeated, all of them",                          \
     .words = &(settings)->tags},                                                                  \
    {"--match", "MATCHER", "only events for which this matcher holds",                             \
     .text = &(settings)->match},                                                                  \
    {"--query", "QUERY", "only events that this query selects", .text = &(settings)->query}

#define EVENTS_OPTIONS(settings)                                                                   \
    SELECT_OPTIONS(settings),                                                                      \
    {"--after", "P", "only positions above P", .count = &(settings)->after},                       \
    {"--limit", "N", "stop after N events", .count = &(settings)->limit},                          \
    {"--payload", NULL, "print only each payload, as stored, and a newline",                       \
     .flag = &(settings)->payload}

#define READ_OPTIONS(settings)                                                                     \
    EVENTS_OPTIONS(&(settings)->events),                                                           \
    {"--count", NULL, "print only the number of events", .flag = &(settings)->count},              \
    {"--from", "N", "start at this version or position", .offset = &(settings)->from},             \
    {"--to", "N", "end with this version or position", .offset = &(settings)->to},                 \
    {"--before", "P", "only positions below P", .count = &(settings)->before},                     \
    {"--since", "TIME", "only events from this time on", .time = &(settings)->since},              \
    {"--until", "TIME", "only events before this time", .time = &(settings)->until},               \
    {"--last", "N", "only the last N of the selected events", .count = &(settings)->last},         \
    {"--whole", NULL, "fail if a trim or a rule has taken any of the range",                  \
     .flag = &(settings)->whole},                                                                  \
    {"--reverse", NULL, "newest first", .flag = &(settings)->reverse}
/* clang-format on */

/* A cursor, and what must outlive it. All zeros is closed. */
struct events {
    beck_reader *reader;
    beck_query *query;
    beck_cursor *cursor;
    bool payload;
    struct output out;
};

/* Builds the query, which stays NULL if the settings select everything. */
int events_select(struct events *events, const struct events_settings *settings, beck_error *error);

/* The bounds and the direction, for events_open(). */
beck_read_options events_range(const struct read_settings *settings, const char *stream);

/* Opens the cursor on `events->reader`, with the settings added to `options`. */
int events_open(struct events *events, const struct events_settings *settings,
                beck_read_options options, beck_error *error);

/* Adds the event's line to `out`. */
int events_gather(const struct events *events, struct buffer *out, const beck_event *event,
                  beck_error *error);

/* Closes the reader too. Returns `rc` if that is a failure, or else the result of flushing. */
int events_close(struct events *events, int rc, beck_error *error);

#endif
