#include "importer.h"

#include <inttypes.h>
#include <stdio.h>

#include "beck/console.h"
#include "common/process.h"
#include "common/stat.h"
#include "event_storage.h"
#include "sorter.h"

struct import {
    const struct import_settings *settings;
    struct fields fields;
    struct input input;
    struct sorter sorter;
    struct event_storage migration;
    struct sender sender;
    beck_commit *commit;
    uint64_t taken; /* Values of the input that were good. */
};

/* The source's positions and times can be kept only in an empty store. */
static int check_empty(struct import *import, beck_error *error)
{
    const char *store = import->settings->store;
    beck_stat stat;
    int rc = store_stat(store, &stat, error);
    if (rc == 0 && stat.commits > 0)
        rc = beck__fail(error, BECK_EEXIST, "%s is not empty, and --format needs a new store",
                        store);
    return rc < 0 ? producer_finish(&import->sender.producer, rc, error) : 0;
}

/* Called only once there is a valid value, so that bad input creates no store. */
static int open_store(struct import *import, beck_error *error)
{
    const struct import_settings *settings = import->settings;
    if (producer_is_open(&import->sender.producer))
        return 0;
    int rc = sender_open(&import->sender, settings->store, &settings->producer, error);
    if (rc == BECK_ELOCKED && settings->is_migration)
        return beck__fail(error, rc,
                          "another writer holds %s (stop it: --format works without beckd)",
                          settings->store);
    return rc == 0 && settings->is_migration ? check_empty(import, error) : rc;
}

/* Sends the commit that fields_build() has made of `value`. */
static int send_commit(struct import *import, struct json_span value, uint64_t line,
                       beck_error *error)
{
    const struct fields *fields = &import->fields;
    struct origin origin = {line, value.size,
                            fields->time_field != NULL ? fields->time_us : NO_TIME};
    int rc = open_store(import, error);
    return rc < 0 ? rc : sender_send(&import->sender, &import->commit, origin, error);
}

static int send_migrated(struct import *import, beck_error *error)
{
    if (!event_storage_has_commit(&import->migration))
        return 0;
    int rc = open_store(import, error);
    return rc < 0 ? rc
                  : event_storage_send(&import->migration, &import->sender, &import->commit, error);
}

static int take_migrated(struct import *import, struct json_span value, beck_error *error)
{
    struct event_storage_line line;
    int rc = event_storage_line_parse(&line, &import->input, value, error);
    if (rc == 0 && !event_storage_continues(&import->migration, &line))
        rc = send_migrated(import, error);
    if (rc == 0)
        rc = event_storage_add(&import->migration, &import->input, &line, import->commit, error);
    import->taken += rc == 0;
    return rc;
}

/* A value to be sorted is built here too, so that any error shows before anything is stored. */
static int take_value(struct import *import, struct json_span value, beck_error *error)
{
    const struct input *input = &import->input;
    if (import->settings->is_migration)
        return take_migrated(import, value, error);
    int rc = fields_build(&import->fields, input, value, import->commit, error);
    if (rc < 0)
        return rc;
    import->taken++;
    import->sender.in_array = input->in_array;
    return import->settings->sort
               ? sorter_add(&import->sorter, import->fields.time_us, input->line, value, error)
               : send_commit(import, value, input->line, error);
}

static int take_all(struct import *import, beck_error *error)
{
    struct input *input = &import->input;
    int timeout_ms = 0;
    while (!process_stopping()) {
        struct json_span value;
        int got = input_next(input, timeout_ms, &value, error);
        if (got <= INPUT_END)
            return got;

        /* Before waiting for a slow pipe, commit what it has given. */
        int rc = got == INPUT_IDLE ? sender_wait(&import->sender, error) : 0;
        timeout_ms = got == INPUT_IDLE ? PROCESS_TICK_MS : 0;
        if (got == INPUT_VALUE)
            rc = take_value(import, value, error);
        else if (!input->is_terminal)
            console_progress(input->done_bytes, input->total_bytes, "%" PRIu64 " event%s%s",
                             import->taken, plural(import->taken),
                             import->settings->sort ? " read" : "");
        if (rc < 0)
            return rc;
    }
    return beck__fail(error, BECK_EINTERRUPTED, "interrupted");
}

static int send_sorted(struct import *import, beck_error *error)
{
    enum { PROGRESS_STEP = 1024 };
    uint64_t count = import->sorter.count;
    uint64_t skip = import->settings->skip;
    int rc = skip > count ? input_fail_skip(&import->input, skip, error)
                          : sorter_start_merge(&import->sorter, error);
    for (uint64_t done = 0; rc >= 0 && done < count; done++) {
        struct json_span value;
        uint64_t line;
        if (process_stopping())
            return beck__fail(error, BECK_EINTERRUPTED, "interrupted");
        if (done % PROGRESS_STEP == 0)
            console_progress(done, count, "%" PRIu64 " event%s", done, plural(done));
        rc = sorter_next(&import->sorter, &value, &line, error);
        if (rc <= 0 || done < skip)
            continue;
        rc = fields_build(&import->fields, &import->input, value, import->commit, error);
        if (rc == 0)
            rc = send_commit(import, value, line, error);
    }
    return rc < 0 ? rc : 0;
}

static int send_all(struct import *import, beck_error *error)
{
    int rc = take_all(import, error);
    if (rc == 0 && import->settings->sort)
        rc = send_sorted(import, error);
    if (rc == 0)
        rc = event_storage_check_end(&import->migration, &import->input, error);
    if (rc == 0)
        rc = send_migrated(import, error);
    return rc < 0 ? rc : open_store(import, error);
}

/* Says why the import stopped and what it has stored, and leaves main() nothing to print. */
static void explain(struct import *import, beck_error *error)
{
    const struct import_settings *settings = import->settings;
    const struct input *input = &import->input;
    bool bad_value = input->values > (settings->sort ? 0 : settings->skip) + import->taken;
    bool is_skippable = bad_value && !input->is_other_format && !settings->is_migration;
    bool opened = producer_is_open(&import->sender.producer);
    console_say("%s", error->message);
    error->message[0] = '\0';
    import->sender.in_array |= input->in_array;
    if (settings->is_migration && opened)
        console_say("%s is incomplete: remove it before you import again", settings->store);
    else if (settings->sort && is_skippable)
        console_say("0 events stored; correct or remove that value, since --sort reads all first");
    else if (opened || is_skippable)
        sender_explain(&import->sender, bad_value ? input->line : 0);
    else
        console_say("0 events stored");
}

static void print_known_keys(const struct sender *sender)
{
    if (sender->known_keys > 0)
        console_say("%" PRIu64 " value%s skipped for a known key with other content, first in line "
                    "%" PRIu64,
                    sender->known_keys, plural(sender->known_keys), sender->first_known_line);
}

static void print_summary(const struct import *import, bool misses_repeats, uint64_t repeats)
{
    uint64_t count = import->sender.done - import->sender.known_keys - repeats;
    char note[80] = "";
    if (import->settings->is_migration) {
        (void)snprintf(note, sizeof note, ", in %" PRIu64 " commit%s", count, plural(count));
        count = import->taken;
    } else if (misses_repeats && import->fields.key_field != NULL) {
        (void)snprintf(note, sizeof note,
                       ", counting repeats (this beckd does not tell them apart)");
    } else if (repeats > 0) {
        (void)snprintf(note, sizeof note, "; %" PRIu64 " repeat%s passed over", repeats,
                       plural(repeats));
    }
    console_say("%" PRIu64 " event%s stored in %s%s", count, plural(count), import->settings->store,
                note);
}

static int import_all(struct import *import, beck_error *error)
{
    struct sender *sender = &import->sender;
    process_catch_stop();
    int rc = send_all(import, error);
    int waited = sender_wait(sender, error);
    if (waited < 0)
        rc = waited; /* That failure concerns an earlier line. */
    times_print_summary(&sender->times);
    print_known_keys(sender);
    if (rc < 0)
        explain(import, error);

    bool misses_repeats = sender->producer.misses_repeats;
    uint64_t repeats = sender->producer.repeats;
    int closed = producer_close(&sender->producer, rc == BECK_EUNKNOWN ? NULL : error);
    if (closed < 0)
        return closed;
    if (rc == 0)
        print_summary(import, misses_repeats, repeats);
    return rc;
}

static const char *remedy_for_raised_times(const struct import_settings *settings)
{
    return settings->is_migration ? "" /* Its order is to be kept. */
           : settings->sort       ? " (to keep all times, import into a new store)"
                                  : " (to keep all times, import into a new store with --sort)";
}

int importer_run(const struct import_settings *settings, beck_error *error)
{
    size_t limit_bytes = 0;
    int rc = producer_event_limit(&settings->producer, &limit_bytes, error);
    if (rc < 0)
        return rc;
    struct import import = {
        .settings = settings,
        .fields = settings->fields,
        .migration.names = {.type_field = settings->fields.type_field,
                            .tags_field = settings->fields.tags_field},
        .commit = beck_commit_new(),
    };
    rc = input_open(&import.input, settings->file, limit_bytes, settings->sort ? 0 : settings->skip,
                    error);
    import.sender = (struct sender){
        .source = import.input.name,
        .skipped = settings->skip,
        .skips_known_keys = settings->skip_known_keys,
        .is_sorted = settings->sort,
        .times = {.source = import.input.name, .remedy = remedy_for_raised_times(settings)},
    };
    if (rc == 0)
        rc = import_all(&import, error);
    sender_fini(&import.sender);
    event_storage_fini(&import.migration);
    sorter_fini(&import.sorter);
    input_close(&import.input);
    fields_fini(&import.fields);
    beck_commit_free(import.commit);
    return rc;
}
