#include "local_writer.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/stat.h"
#include "console.h"

static void on_progress(void *context, uint64_t done, uint64_t total)
{
    (void)context;
    console_progress(done, total, "recovering");
}

static void on_notice(void *context, const char *message)
{
    (void)context;
    console_say("%s", message);
}

int local_writer_open(const char *store, beck_writer_options options, beck_writer **writer,
                      beck_error *error)
{
    options.size = sizeof options;
    options.on_progress = on_progress;
    options.on_notice = on_notice;
    int rc = beck_writer_open(store, &options, writer, error);
    console_progress_end();
    return rc;
}

void local_writer_describe(const beck_writer *writer, const char *store, beck_error *line)
{
    static const char *const ways[] = {
        [BECK_OPENED_NEW] = "created",
        [BECK_OPENED_CATALOG] = "opened from the catalog",
        [BECK_OPENED_REPLAY] = "recovered by tail replay",
        [BECK_OPENED_REBUILD] = "rebuilt from the partitions",
    };
    const beck_open_report *report = beck_writer_report(writer);
    char replayed[96] = "";
    char dropped[64] = "";
    if (report->way == BECK_OPENED_REPLAY || report->way == BECK_OPENED_REBUILD)
        (void)snprintf(replayed, sizeof replayed,
                       "; replayed %" PRIu64 " event%s in %" PRIu64 " commit%s", report->events,
                       plural(report->events), report->commits, plural(report->commits));
    if (report->dropped_bytes > 0)
        (void)snprintf(dropped, sizeof dropped, "; dropped a torn tail of %" PRIu64 " byte%s",
                       report->dropped_bytes, plural(report->dropped_bytes));
    beck__error_set(line, 0, 0, "%s: %s (%s)%s%s; the head is %" PRIu64, store, ways[report->way],
                    report->reason, replayed, dropped, report->head);
}

uint32_t local_writer_format(const char *store)
{
    beck_stat stat;
    (void)store_stat(store, &stat, NULL);
    return stat.format;
}

void local_writer_tell_upgrade(const char *store, uint32_t old_format)
{
    uint32_t format = old_format == 0 ? 0 : local_writer_format(store);
    if (format > old_format)
        console_say("upgraded %s to format %" PRIu32 ", which Beck 1.0 cannot open", store, format);
}
