/* How many of an index's events can still be read. Its version also counts those that are gone. */
#ifndef BECK_HTTP_INDEX_COUNT_H
#define BECK_HTTP_INDEX_COUNT_H

#include "request.h"

/* A retention rule hides a stream's expired events only from a read by the stream's name. */
enum expired { WITHOUT_EXPIRED, WITH_EXPIRED };

/* Counts up to the last position in `info`, which must be of a name that the client may see. Ends
 * early if the client hangs up. */
int index_count(struct request *request, beck_reader *reader, const beck_index_info *info,
                enum expired expired, uint64_t *count, beck_error *error);

#endif
