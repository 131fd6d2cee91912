/* GET /stream: one stream, and what has become of its events. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "common/indexes.h"
#include "common/scope_query.h"
#include "index_count.h"
#include "routes.h"
#include "text/line_parts.h"

static int print_counts(struct output *out, struct request *request, beck_reader *reader,
                        const beck_index_info *info, beck_error *error)
{
    /* In this order, a trim in between cannot make the first count the smaller one. */
    uint64_t untrimmed = 0;
    uint64_t kept = 0;
    int rc = index_count(request, reader, info, WITH_EXPIRED, &untrimmed, error);
    if (rc == 0)
        rc = index_count(request, reader, info, WITHOUT_EXPIRED, &kept, error);
    uint64_t deleted = info->first_version - 1;
    /* A limited client's count of a derived stream also lacks the events of others. */
    bool is_partial = request->scope != NULL && info->kind == BECK_KIND_DERIVED;
    uint64_t all = is_partial ? untrimmed : max_u64(info->version - deleted, untrimmed);
    output_format(out,
                  ",\"deleted\":%" PRIu64 ",\"trimmed\":%" PRIu64 ",\"expired\":%" PRIu64
                  ",\"kept\":%" PRIu64,
                  deleted, all - untrimmed, untrimmed - min_u64(kept, untrimmed), kept);
    return rc;
}

static int print_metadata_size(struct output *out, beck_reader *reader, const char *name,
                               beck_error *error)
{
    void *metadata = NULL;
    size_t size = 0;
    int rc = beck_reader_stream_metadata(reader, name, &metadata, &size, error);
    free(metadata);
    output_format(out, ",\"metadata_bytes\":%zu", size);
    return rc;
}

static int print_stream(struct output *out, struct request *request, beck_reader *reader,
                        const char *name, beck_error *error)
{
    size_t start = out->bytes.size;
    beck_index_info info = {.size = sizeof info};
    int rc = beck_reader_describe(reader, BECK_KIND_STREAM, name, &info, error);
    if (rc == BECK_ENOTFOUND)
        rc = beck_reader_describe(reader, BECK_KIND_DERIVED, name, &info, error);
    if (rc == 0 && (rc = indexes_print_json(out, reader, &info, error)) == 0)
        rc = print_counts(out, request, reader, &info, error);
    if (rc == 0 && info.kind == BECK_KIND_STREAM)
        rc = print_metadata_size(out, reader, name, error);
    if (rc != BECK_ENOTFOUND)
        return rc;
    out->bytes.size = start; /* It may have been deleted between two of those calls. */
    output_format(out, "null");
    return 0;
}

static int print_deletion(struct output *out, beck_reader *reader, const char *name,
                          beck_error *error)
{
    beck_deletion deletion = {.size = sizeof deletion};
    int rc = beck_reader_deletion(reader, name, &deletion, error);
    if (rc < 0) {
        output_format(out, "null");
        return rc == BECK_ENOTFOUND ? 0 : rc;
    }
    output_format(out, "{\"erased\":%s", deletion.erased ? "true" : "false");
    out->out_of_memory |= !put_time(&out->bytes, deletion.time_us);
    output_format(out, "}");
    return 0;
}

int get_stream(struct request *request, beck_error *error)
{
    const char *name = NULL;
    beck_reader *reader;
    int rc =
        request_parameters(request, (const struct option[]){{"name", .text = &name}, {0}}, error);
    if (rc < 0 || (rc = gateway_reader(request->gateway, &reader, error)) < 0)
        return rc;
    if (name == NULL)
        return beck__fail(error, BECK_EINVAL, "give the stream's name");
    if ((rc = scope_check_stream(request->scope, reader, name, error)) < 0)
        return rc;

    struct output out = {0};
    output_format(&out, "{\"stream\":");
    rc = print_stream(&out, request, reader, name, error);
    output_format(&out, ",\"deletion\":");
    if (rc < 0 || (rc = print_deletion(&out, reader, name, error)) < 0) {
        beck__buffer_fini(&out.bytes);
        return rc;
    }
    output_format(&out, "}\n");
    return reply_output(request, MHD_HTTP_OK, JSON_TYPE, &out, error);
}
