#include "orte/pmi/simple/node_attributes.h"

#include "opal/util/text.h"

typedef struct node_attribute {
    char *name;
    char *value; /* NULL until it is put */
    request_t *waiting;
    UT_hash_handle hh;
} attribute_t;

static attribute_t *find(const space_t *space, const char *name)
{
    attribute_t *attribute;
    HASH_FIND_STR(space->node_attributes, name, attribute);
    return attribute;
}

static attribute_t *find_or_add(space_t *space, const char *name)
{
    attribute_t *attribute = find(space, name);
    if (!attribute) {
        attribute = NEW(attribute_t);
        attribute->name = xstrdup(name);
        HASH_ADD_KEYPTR(hh, space->node_attributes, attribute->name, strlen(name), attribute);
    }
    return attribute;
}

void node_attribute_put(space_t *space, const char *name, const char *value)
{
    attribute_t *attribute = find_or_add(space, name);
    replace_text(&attribute->value, value);
    request_t *request, *next;
    LL_FOREACH_SAFE (attribute->waiting, request, next)
        request_finish(request, &(reply_t){.status = REPLY_OK});
    attribute->waiting = NULL;
}

const char *node_attribute_get(const space_t *space, const char *name)
{
    const attribute_t *attribute = find(space, name);
    return attribute ? attribute->value : NULL;
}

/* A client that names its threads may put an attribute from one while another waits. */
static bool blocks_its_rank(const request_t *request)
{
    return !request_is_stale(request) && !env_get(&request->command, "thrid");
}

static idset_t list_blocked_ranks(const space_t *space)
{
    idset_t ranks = {0};
    for (const attribute_t *each = space->node_attributes; each; each = each->hh.next)
        for (const request_t *request = each->waiting; request; request = request->next)
            if (blocks_its_rank(request))
                idset_add(&ranks, request->client->proc.rank);
    idset_sort(&ranks);
    return ranks;
}

static phrase_t describe(const char *name)
{
    phrase_t phrase = phrase_of("node attribute \"%.64s\"", name);
    mask_controls(phrase.text);
    return phrase;
}

void node_attribute_await(request_t *request, const char *name)
{
    const client_t *client = request->client;
    space_t *space = client->space;
    idset_t blocked = list_blocked_ranks(space);
    bool is_hopeless = blocks_its_rank(request) &&
                       blocked.count + 1 == roster_count(&space->job->roster, space->host->self);
    idset_clear(&blocked);
    if (!is_hopeless) {
        attribute_t *attribute = find_or_add(space, name);
        LL_PREPEND(attribute->waiting, request);
        return;
    }
    host_warn(space->host, client->proc,
              xasprintf("rank %u cannot wait for the %s: no rank on its host is free to put it",
                        client->proc.rank, describe(name).text));
    request_finish(request, &(reply_t){.status = REPLY_NOT_FOUND});
}

/* Any rank that is alive and not blocked may yet put an attribute. Only if there is none are those
 * that have exited to blame. */
static idset_t list_suspects(const space_t *space)
{
    const roster_t *roster = &space->job->roster;
    idset_t blocked = list_blocked_ranks(space), alive = {0}, exited = {0};
    for (uint32_t i = 0; i < roster_count(roster, space->host->self); i++) {
        uint32_t rank = roster_ranks(roster, space->host->self)[i];
        const client_t *client = space_find_client(space, rank);
        if (!ids_find(blocked.items, blocked.count, rank))
            idset_add(client && client->has_exited ? &exited : &alive, rank);
    }
    idset_t suspects = idset_take(alive.count > 0 ? &alive : &exited);
    idset_clear(&blocked);
    idset_clear(&exited);
    return suspects;
}

static bool is_awaited(const attribute_t *attribute)
{
    for (const request_t *request = attribute->waiting; request; request = request->next)
        if (!request_is_stale(request) && !request->client->has_exited)
            return true;
    return false;
}

void node_attributes_describe(const space_t *space, roll_answer_t *roll)
{
    for (const attribute_t *each = space->node_attributes; each; each = each->hh.next) {
        if (!is_awaited(each))
            continue;
        idset_t suspects = list_suspects(space);
        *APPEND(roll->local_waits, roll->local_wait_count) =
            (local_wait_t){.job = space->id,
                           .purpose = xasprintf("PMI-2 get of the %s", describe(each->name).text),
                           .missing = suspects.items,
                           .missing_count = suspects.count,
                           .is_certain = suspects.count == 1};
    }
}

static void attribute_destroy(attribute_t *attribute)
{
    request_t *request, *next;
    LL_FOREACH_SAFE (attribute->waiting, request, next)
        request_destroy(request);
    free(attribute->name);
    free(attribute->value);
    free(attribute);
}

void node_attributes_destroy(space_t *space)
{
    HASH_DESTROY(space->node_attributes, attribute_destroy);
}
