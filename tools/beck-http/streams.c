/* GET /streams. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/indexes.h"
#include "common/name_search.h"
#include "common/scope_list.h"
#include "index_count.h"
#include "routes.h"

/* A search ends its page after MAX_SEARCHED_NAMES, so that a client can show progress and stop. */
enum { DEFAULT_PAGE_NAMES = 100, MAX_PAGE_NAMES = 10000, MAX_SEARCHED_NAMES = 50000 };

struct listing {
    struct request *request;
    beck_reader *reader;
    struct scope_list list;
    struct name_search search;
    bool is_search;
    bool counts_kept;
    bool has_begun;
    int64_t limit;
    int64_t printed;
    int64_t searched;
    char last[BECK_MAX_NAME + 1]; /* The last name that was printed or passed over. */
};

/* Adds a field to the object with which `out` ends. */
static int print_kept(struct listing *listing, const beck_index_info *info, struct output *out,
                      beck_error *error)
{
    if (out->out_of_memory)
        return beck__fail_memory(error);
    uint64_t kept = 0;
    int rc = index_count(listing->request, listing->reader, info, WITHOUT_EXPIRED, &kept, error);
    out->bytes.size -= strlen("}\n");
    output_format(out, ",\"kept\":%" PRIu64 "}\n", kept);
    return rc;
}

static int print_index(struct listing *listing, const beck_index_info *info, struct output *out,
                       beck_error *error)
{
    size_t start = out->bytes.size;
    if (listing->printed > 0)
        output_format(out, ",");
    int rc = indexes_print_json(out, listing->reader, info, error);
    if (rc == 0 && listing->counts_kept)
        rc = print_kept(listing, info, out, error);
    if (rc < 0) {
        out->bytes.size = start;
        return rc == BECK_ENOTFOUND ? 0 : rc;
    }
    listing->printed++;
    return 0;
}

static void print_end(const struct listing *listing, bool has_more, struct output *out)
{
    output_format(out, "],\"next\":%s", has_more ? "" : "null");
    if (has_more)
        output_string(out, listing->last);
    if (listing->is_search)
        output_format(out, ",\"searched\":%" PRId64, listing->searched);
    output_format(out, "}\n");
}

static int fill(void *context, struct output *out, beck_error *error)
{
    struct listing *listing = context;
    if (!listing->has_begun)
        output_format(out, "{\"streams\":[");
    listing->has_begun = true;
    while (out->bytes.size < BODY_PIECE_BYTES) {
        const beck_index_info *info;
        int rc = scope_list_next(&listing->list, &info, error);
        if (rc < 0)
            return rc;
        if (rc == 0 || listing->printed == listing->limit ||
            listing->searched == MAX_SEARCHED_NAMES) {
            print_end(listing, rc > 0, out);
            return 0;
        }
        if (name_search_finds(&listing->search, info->name) &&
            (rc = print_index(listing, info, out, error)) < 0)
            return rc;
        listing->searched++;
        memcpy(listing->last, info->name, strlen(info->name) + 1);
    }
    return 1;
}

static void listing_close(void *context)
{
    struct listing *listing = context;
    scope_list_close(&listing->list);
    name_search_fini(&listing->search);
    free(listing);
}

int get_streams(struct request *request, beck_error *error)
{
    beck_list_options wanted = {.size = sizeof wanted};
    struct number kind = {0};
    const char *contains = NULL;
    bool top = false;
    bool kept = false;
    struct number limit = {.value = DEFAULT_PAGE_NAMES};
    const struct option options[] = {
        {"kind", INDEX_KINDS, .choice = &kind},
        {"prefix", .text = &wanted.prefix},
        {"after", .text = &wanted.after},
        {"limit", .count = &limit},
        {"top", .flag = &top},
        {"contains", .text = &contains},
        {"kept", .flag = &kept},
        {0},
    };
    int rc = request_parameters(request, options, error);
    if (rc < 0)
        return rc;
    if (limit.value < 1 || limit.value > MAX_PAGE_NAMES)
        return beck__fail(error, BECK_EINVAL, "limit takes a number from 1 to %d", MAX_PAGE_NAMES);
    wanted.kind = (beck_kind)kind.value;
    wanted.top = top;

    struct listing *listing = calloc(1, sizeof *listing);
    if (listing == NULL)
        return beck__fail_memory(error);
    listing->request = request;
    listing->limit = limit.value;
    listing->is_search = contains != NULL;
    listing->counts_kept = kept;
    rc = name_search_init(&listing->search, contains, error);
    if (rc == 0)
        rc = gateway_reader(request->gateway, &listing->reader, error);
    if (rc == 0)
        rc = scope_list_open(&listing->list, request->scope, listing->reader, wanted, error);
    if (rc == 0)
        return reply_in_pieces(request, JSON_TYPE,
                               (struct body_source){fill, listing_close, listing}, error);
    listing_close(listing);
    return rc;
}
