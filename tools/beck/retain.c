/* beck retain: setting and listing retention rules. */
#include <inttypes.h>

#include "common/output.h"
#include "common/retention.h"
#include "console.h"
#include "producer.h"

#define US_PER_S UINT64_C(1000000)

/* As the options that would set them. */
static void put_limits(struct output *out, const beck_rule *rule)
{
    static const struct {
        uint64_t seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    if (rule->max_count > 0)
        output_format(out, " --max-count %" PRIu64, rule->max_count);
    uint64_t age_s = rule->max_age_us / US_PER_S + (rule->max_age_us % US_PER_S != 0);
    size_t unit = 0;
    while (age_s % units[unit].seconds != 0)
        unit++;
    if (age_s > 0)
        output_format(out, " --max-age %" PRIu64 "%c", age_s / units[unit].seconds,
                      units[unit].letter);
    if (rule->from_version > 0)
        output_format(out, " --from-version %" PRIu64, rule->from_version);
}

static void print_text(void *out, const beck_rule *rule)
{
    output_format(out, "%s %s:", rule->stream != NULL ? "stream" : "category",
                  rule->stream != NULL ? rule->stream : rule->category);
    put_limits(out, rule);
    output_format(out, "\n");
}

static void print_json(void *out, const beck_rule *rule)
{
    output_format(out, "{\"%s\":", rule->stream != NULL ? "stream" : "category");
    output_string(out, rule->stream != NULL ? rule->stream : rule->category);
    output_format(out,
                  ",\"max_count\":%" PRIu64 ",\"max_age_us\":%" PRIu64 ",\"from_version\":%" PRIu64
                  "}\n",
                  rule->max_count, rule->max_age_us, rule->from_version);
}

static int list_rules(const char *store, bool json, beck_error *error)
{
    beck_reader *reader;
    struct output out = {0};
    int rc = beck_reader_open(store, NULL, &reader, error);
    if (rc == 0)
        rc = beck_reader_each_rule(reader, json ? print_json : print_text, &out, error);
    beck_reader_close(reader);
    return output_finish(&out, rc, error);
}

static int confirm(const char *store, const beck_rule *rule, bool clears, beck_error *error)
{
    const char *subject = rule->stream != NULL ? "the stream" : "each stream in the category";
    const char *name = rule->stream != NULL ? rule->stream : rule->category;
    if (clears)
        return console_confirm(error,
                               "Without its own rule, %s \"%s\" of %s goes by that of a wider "
                               "category, if there is one. ",
                               subject, name, store);
    return console_confirm(
        error,
        "From now on, this removes the events of %s \"%s\" of %s that are beyond "
        "those limits, for good. ",
        subject, name, store);
}

struct given {
    struct number count, version;
    const char *age;
    bool clears, lists, json, yes;
};

static int read_rule(const struct given *given, beck_rule *rule, beck_error *error)
{
    bool has_limits = given->count.given || given->version.given || given->age != NULL;
    if (given->lists)
        return has_limits || given->clears || rule->stream != NULL || rule->category != NULL
                   ? beck__fail(error, CLI_EUSAGE, "--list takes no name and no limit")
                   : 0;
    if (given->json)
        return beck__fail(error, CLI_EUSAGE, "--json is for --list");
    if ((rule->stream == NULL) == (rule->category == NULL))
        return beck__fail(error, CLI_EUSAGE,
                          "name either a STREAM or a --category, or give --list");
    if (has_limits == given->clears)
        return beck__fail(error, CLI_EUSAGE,
                          "give --max-count, --max-age or --from-version, or else --clear");
    uint64_t age_s = 0;
    if (given->age != NULL && retention_read_age(given->age, &age_s, error) < 0)
        return beck__wrap(error, CLI_EUSAGE, "--max-age");
    rule->max_count = (uint64_t)given->count.value;
    rule->max_age_us = age_s * US_PER_S;
    rule->from_version = (uint64_t)given->version.value;
    return 0;
}

static int run(struct call *call, beck_error *error)
{
    struct producer_settings settings = {.create = BECK_CREATE_NEVER};
    beck_rule rule = {.size = sizeof rule};
    struct given given = {0};
    const struct option known[] = {
        {"--category", "C", "for each stream whose name starts with C- or C/",
         .text = &rule.category},
        {"--max-count", "N", "keep the last N events", .count = &given.count, .least = 1,
         .most = INT64_MAX},
        {"--max-age", "AGE", "keep events for this long, such as 90s, 30m, 12h or 7d",
         .text = &given.age},
        {"--from-version", "V", "keep this version and later ones", .count = &given.version,
         .least = 1, .most = INT64_MAX},
        {"--clear", NULL, "remove the rule", .flag = &given.clears},
        {"--list", NULL, "print the rules", .flag = &given.lists},
        {"--json", NULL, "with --list: a JSON object for each", .flag = &given.json},
        {"--yes", NULL, "do not ask", .flag = &given.yes},
        PRODUCER_ROUTE_OPTIONS(&settings),
        {0},
    };
    int rc = options_parse(call, known, error);
    if (rc < 0)
        return rc;
    rule.stream = call->words[1];
    if ((rc = read_rule(&given, &rule, error)) < 0)
        return rc;
    if (given.lists)
        return list_rules(call->words[0], given.json, error);
    if (!given.yes && (rc = confirm(call->words[0], &rule, given.clears, error)) != 0)
        return rc;

    struct producer producer = {0};
    rc = producer_open(&producer, call->words[0], &settings, error);
    if (rc == 0)
        rc = producer.client != NULL ? beck_client_retain(producer.client, &rule, error)
                                     : beck_writer_retain(producer.writer, &rule, error);
    return producer_finish(&producer, rc, error);
}

const struct command retain_command = {
    .name = "retain",
    .operands = "STORE [STREAM]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "let the old events of a stream or category expire, for good",
    .details = "Asks, and then sets a rule in place of any earlier one for that name. An event\n"
               "expires if it fails any of the limits. A stream's own rule wins over its\n"
               "category's. A read of a STREAM starts at its first kept event at once. Other\n"
               "reads find expired events until compaction has turned them into markers.\n"
               "Compaction spares those of a derived stream that tests payloads or metadata.\n"
               "Positions and versions stay as they are.\n",
    .examples = "  beck retain ./shop --category snapshot --max-count 3\n"
                "  beck retain ./shop sensor-7 --max-age 30d --yes\n"
                "  beck retain ./shop sensor-7 --clear --yes\n"
                "  beck retain ./shop --list\n",
    .run = run,
};
