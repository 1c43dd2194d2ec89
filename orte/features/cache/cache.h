/* --cache: the ranks see a folder through a read-only mount that their daemon serves. The head
 * reads each item of it once, when some rank first needs it, and a transfer takes it to all the
 * hosts.
 *
 * Every host of a transfer gets the same items, so all agree on how often an item has come. A
 * request carries that count. Whoever has a higher one, or has passed the same request on, knows
 * that the item is on its way, and drops the request. */
#pragma once
#include "orte/features/cache/items.h"
#include "orte/proto/message.h"
#include "orte/proto/question.h"
#include "orte/runtime/features.h"

typedef struct {
    strv_t folders; /* real paths, none inside another, once mpirun has resolved them */
} cache_options_t;

extern const feature_t cache_feature;

/* The body of all three messages. */
typedef struct {
    uint32_t session;
    item_key_t key;
    uint32_t arrivals; /* of a request: how often the item has come in this transfer */
    int error;         /* of an item: an errno in place of the data, or 0 */
    span_t data;
} item_message_t;

#define CACHE_MESSAGES(ROW)                                                                        \
    ROW(MSG_CACHE_BEGIN, UNNUMBERED, code_item) /* the first of a transfer */                      \
    ROW(MSG_CACHE_ITEM, UNNUMBERED, code_item)                                                     \
    ROW(MSG_CACHE_REQUEST, TO_HEAD, code_item) /* also to a peer; `request` is the transfer */
CACHE_MESSAGES(DECLARE_MESSAGE)

typedef struct {
    uint32_t session;
    strv_t folders;
    uint32_t megabytes; /* that a host may keep */
    idset_t daemons;    /* rising; the others do nothing */
} cache_opening_t;

typedef struct {
    uint64_t bytes; /* of the blocks that ranks have read, counted once on each host */
} cache_usage_t;

/* The first has the folders mounted, and a note in its host_notes_t says why they could not be.
 * The second, about a session's number, has them unmounted and is answered with a cache_usage_t. */
extern const question_type_t cache_open_question, cache_close_question;
