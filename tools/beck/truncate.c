/* beck truncate. */
#include <inttypes.h>

#include "common/output.h"
#include "console.h"
#include "local_writer.h"

struct question {
    const char *store;
    struct number after;
    beck_error refusal;
};

static bool confirm(void *context, const beck_truncate_report *report)
{
    struct question *question = context;
    return console_confirm(&question->refusal,
                           "This drops all after position %" PRId64 " from %s for good: %" PRIu64
                           " event%s, in %" PRIu64 " commit%s.\n",
                           question->after.value, question->store, report->events,
                           plural(report->events), report->commits, plural(report->commits)) == 0;
}

static int truncate_store(struct call *call, beck_error *error)
{
    struct question question = {0};
    bool yes = false;
    bool wait = false;
    const struct option known[] = {
        {"--after", "P", "the last position that stays", .count = &question.after},
        {"--yes", NULL, "do not ask", .flag = &yes},
        WAIT_OPTION(&wait),
        {0}};
    int rc = options_parse(call, known, error);
    if (rc < 0)
        return rc;
    if (!question.after.given)
        return beck__fail(error, CLI_EUSAGE, "--after P is missing");
    question.store = call->words[0];
    beck_truncate_options options = {
        sizeof options, .context = &question, .on_progress = console_copy_progress,
        .confirm = yes ? NULL : confirm, .lock_timeout_ms = wait ? BECK_FOREVER : 0};
    beck_truncate_report report = {.size = sizeof report};
    uint32_t format = local_writer_format(question.store);
    rc = beck_truncate(question.store, (uint64_t)question.after.value, &options, &report, error);
    console_progress_end();
    local_writer_tell_upgrade(question.store, format);
    if (rc == BECK_ELOCKED)
        return beck__fail(
            error, rc, "cannot truncate %s: another writer holds it (stop beckd, or pass --wait)",
            question.store);
    if (rc < 0)
        return question.refusal.code == CLI_EUSAGE ? beck__fail_with(error, &question.refusal) : rc;
    struct output out = {0};
    output_format(&out,
                  "dropped %" PRIu64 " event%s in %" PRIu64 " commit%s: the head is %" PRId64 "\n",
                  report.events, plural(report.events), report.commits, plural(report.commits),
                  question.after.value);
    return output_finish(&out, 0, error);
}

const struct command truncate_command = {
    .name = "truncate",
    .operands = "STORE",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "drop the commits after a position, for good",
    .details = "Drops every commit after the one that ends at position P, also those that only\n"
               "derive, close or delete a stream, or change a retention rule. So a rule that was\n"
               "cleared since applies again. It asks first. Readers and checkpoints past P then\n"
               "fail with \"the history changed\". beckd must be stopped.\n",
    .examples = "  beck truncate ./shop --after 1200\n",
    .run = truncate_store,
};
