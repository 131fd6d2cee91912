#include "stat.h"

#include <inttypes.h>

#include "text/iso_time.h"

int store_stat(const char *store, beck_stat *stat, beck_error *error)
{
    *stat = (beck_stat){.size = sizeof *stat};
    beck_reader *reader = NULL;
    int rc = beck_reader_open(store, NULL, &reader, error);
    if (rc == 0)
        rc = beck_reader_stat(reader, stat, error);
    beck_reader_close(reader);
    return rc;
}

/* Prints the same fields as one JSON object or as a line each. */
struct printer {
    struct output *out;
    bool json;
    size_t fields;
};

static void put_name(struct printer *printer, const char *name)
{
    bool first = printer->fields++ == 0;
    if (printer->json)
        output_format(printer->out, "%s\"%s\":", first ? "{" : ",", name);
    else
        output_format(printer->out, "%s%-26s", first ? "" : "\n", name);
}

static void put_number(struct printer *printer, const char *name, uint64_t value)
{
    put_name(printer, name);
    output_format(printer->out, "%" PRIu64, value);
}

static void put_word(struct printer *printer, const char *name, const char *word)
{
    put_name(printer, name);
    output_format(printer->out, "%s", word);
}

static void put_text(struct printer *printer, const char *name, const char *text)
{
    if (!printer->json) {
        put_word(printer, name, text);
        return;
    }
    put_name(printer, name);
    output_string(printer->out, text);
}

static void put_time(struct printer *printer, const char *name, int64_t time_us)
{
    char text[ISO_TIME_LENGTH + 1];
    beck__iso_time_format(time_us, text);
    if (time_us > 0)
        put_text(printer, name, text);
    else
        put_word(printer, name, printer->json ? "null" : "never");
}

void stat_print(struct output *out, const beck_stat *stat, bool json)
{
    struct printer *printer = &(struct printer){.out = out, .json = json};
    put_number(printer, "head", stat->head);
    put_number(printer, "durable_head", stat->durable_head);
    put_number(printer, "floor", stat->floor);
    put_number(printer, "commits", stat->commits);
    put_number(printer, "streams", stat->streams);
    put_number(printer, "derived_streams", stat->derived_streams);
    put_number(printer, "lost_events", stat->lost_events);
    put_number(printer, "partitions", stat->partitions);
    put_text(printer, "partition_by", stat->partition_by);
    put_number(printer, "log_bytes", stat->log_bytes);
    put_text(printer, "store_id", stat->store_id);
    put_number(printer, "format", stat->format);
    put_word(printer, "writer_alive", stat->writer_alive ? "true" : "false");
    put_word(printer, "erasing", stat->erasing ? "true" : "false");
    put_number(printer, "generation", stat->generation);
    put_number(printer, "checkpoint_head", stat->checkpoint_head);
    put_time(printer, "checkpoint_time", stat->checkpoint_time_us);
    put_number(printer, "syncs", stat->syncs);
    put_number(printer, "sync_time_us", stat->sync_time_us);
    put_number(printer, "timed_commits", stat->timed_commits);
    put_number(printer, "commit_time_us", stat->commit_time_us);
    put_number(printer, "checkpoints", stat->checkpoints);
    put_number(printer, "retired_name_tables", stat->retired_name_tables);
    put_number(printer, "catalog_swaps", stat->catalog_swaps);
    put_number(printer, "partition_pool_hits", stat->partition_pool.hits);
    put_number(printer, "partition_pool_opens", stat->partition_pool.opens);
    put_number(printer, "partition_pool_evictions", stat->partition_pool.evictions);
    put_number(printer, "index_pool_hits", stat->index_pool.hits);
    put_number(printer, "index_pool_opens", stat->index_pool.opens);
    put_number(printer, "index_pool_evictions", stat->index_pool.evictions);
    put_number(printer, "unreadable_payloads", stat->unreadable_payloads);
    put_number(printer, "compaction_backlog_bytes", stat->compaction_backlog_bytes);
    put_number(printer, "compaction_saved_bytes", stat->compaction_saved_bytes);
    output_format(printer->out, "%s\n", printer->json ? "}" : "");
}
