#include "orte/job/hosts.h"

#include <ctype.h>

#include "opal/util/bounds.h"
#include "opal/util/hostlist.h"
#include "opal/util/text.h"

static void entry_destroy(host_entry_t *entry)
{
    free(entry->name);
    free(entry->user);
    free(entry->gpus);
    free(entry->binding);
    free(entry->switch_name);
    free(entry->origin);
    free(entry);
}

void hosts_clear(hosts_t *hosts)
{
    HASH_DESTROY(hosts->table, entry_destroy);
    free(hosts->items);
    free(hosts->mentions);
    *hosts = (hosts_t){0};
}

host_entry_t *hosts_find(const hosts_t *hosts, const char *name)
{
    host_entry_t *entry;
    HASH_FIND_STR(hosts->table, name, entry);
    return entry;
}

static uint32_t most_slots(const host_entry_t *entry)
{
    return entry->max_slots ? entry->max_slots : MAX(entry->slots, 1);
}

static host_entry_t *merge(hosts_t *hosts, const host_entry_t *entry)
{
    host_entry_t *known = hosts_find(hosts, entry->name);
    if (known) {
        if (known->max_slots || entry->max_slots) /* a line without one allows its own slots */
            known->max_slots = MIN(most_slots(known) + most_slots(entry), MAX_RANKS);
        known->slots = MIN(MAX(known->slots, 1) + MAX(entry->slots, 1), MAX_RANKS);
        known->counted = true;
    } else {
        known = NEW(host_entry_t);
        *known = (host_entry_t){.name = xstrdup(entry->name),
                                .slots = entry->slots,
                                .slot_level = entry->slot_level,
                                .counted = entry->counted,
                                .max_slots = entry->max_slots,
                                .width = entry->width,
                                .position = (uint32_t) hosts->count};
        HASH_ADD_KEYPTR(hh, hosts->table, known->name, strlen(known->name), known);
        *APPEND(hosts->items, hosts->count) = known;
    }
    hosts->slots += entry->slots;
    known->port = known->port ? known->port : entry->port;
    default_text(&known->user, entry->user);
    default_text(&known->gpus, entry->gpus);
    default_text(&known->binding, entry->binding);
    default_text(&known->switch_name, entry->switch_name);
    default_text(&known->origin, entry->origin);
    return known;
}

static void add_mention(hosts_t *hosts, host_entry_t *entry, uint32_t slots)
{
    if (entry)
        *APPEND(hosts->mentions, hosts->mention_count) = (mention_t){entry, MAX(slots, 1)};
}

host_entry_t *hosts_add(hosts_t *hosts, const host_entry_t *entry)
{
    host_entry_t *known = merge(hosts, entry);
    add_mention(hosts, known, entry->slots);
    return known;
}

static void add_mentions_of(hosts_t *hosts, const hosts_t *other)
{
    for (size_t i = 0; i < other->mention_count; i++)
        add_mention(hosts, hosts_find(hosts, other->mentions[i].entry->name),
                    other->mentions[i].slots);
}

void hosts_add_all(hosts_t *hosts, const hosts_t *more)
{
    for (size_t i = 0; i < more->count; i++)
        merge(hosts, more->items[i]);
    add_mentions_of(hosts, more);
}

void hosts_adopt_order(hosts_t *hosts, const hosts_t *model)
{
    free(hosts->mentions);
    hosts->mentions = NULL;
    hosts->mention_count = 0;
    add_mentions_of(hosts, model);
    for (size_t i = 0; i < hosts->count; i++)
        if (!hosts_find(model, hosts->items[i]->name))
            add_mention(hosts, hosts->items[i], hosts->items[i]->slots);
}

void hosts_rename(hosts_t *hosts, rename_fn *new_name, void *context)
{
    hosts_t renamed = {0};
    host_entry_t **successors = NEW_ARRAY(host_entry_t *, hosts->count);
    for (size_t i = 0; i < hosts->count; i++) {
        host_entry_t entry = *hosts->items[i];
        entry.name = (char *) new_name(context, entry.name);
        successors[i] = entry.name ? merge(&renamed, &entry) : NULL;
    }
    for (size_t i = 0; i < hosts->mention_count; i++)
        add_mention(&renamed, successors[hosts->mentions[i].entry->position],
                    hosts->mentions[i].slots);
    free(successors);
    hosts_clear(hosts);
    *hosts = renamed;
}

size_t host_length_without_domain(const char *name)
{
    bool is_address = strchr(name, ':') || !name[strspn(name, "0123456789.")];
    return is_address ? strlen(name) : strcspn(name, ".");
}

/* Names reach ssh's command line, and PMIx's lists, which have separators of their own. */
static bool check_name(const char *kind, const char *name, problem_t *problem)
{
    if (!*name)
        return refuse(problem, "a %s name is empty", kind);
    if (*name == '-')
        return refuse(problem,
                      "the %s name \"%s\" starts with a dash, so ssh would take it for an option",
                      kind, name);
    for (const char *at = name; *at; at++)
        if (iscntrl((unsigned char) *at) || strchr(" \"#$&'()*;<=>?\\`{|}", *at))
            return refuse(problem, "the %s name \"%s\" has a character that no %s name can have",
                          kind, name, kind);
    return true;
}

/* Cuts ":slots" off the name. An IPv6 address takes slots only in brackets: [::1]:4. */
static char *cut_slots(char **name)
{
    char *close = strchr(*name, ']'), *colon = strchr(*name, ':');
    if (**name == '[' && close && colon && colon < close) {
        *close = '\0';
        ++*name;
        return close[1] ? close + 1 + (close[1] == ':') : NULL;
    }
    if (!colon || strchr(colon + 1, ':'))
        return NULL;
    *colon = '\0';
    return colon + 1;
}

static bool parse_spec(char *spec, host_entry_t *entry, problem_t *problem)
{
    char *at = strrchr(spec, '@');
    entry->name = at ? at + 1 : spec;
    if (at) {
        *at = '\0';
        entry->user = spec;
    }
    const char *slots = cut_slots(&entry->name);
    if (slots && entry->counted)
        return refuse(problem, "the slots of %s are given twice", entry->name);
    if (slots) {
        entry->counted = true;
        entry->slots = 0;
        if (!same_text(slots, "*") && !same_text(slots, "auto") &&
            !parse_count(slots, 1, MAX_RANKS, &entry->slots))
            return refuse(problem,
                          "the slots of %s must be a whole number from 1 to %d, not \"%s\"",
                          entry->name, MAX_RANKS, slots);
    }
    return (!entry->user || check_name("user", entry->user, problem)) &&
           (*entry->name || check_name("host", "", problem));
}

static bool check_entry(const hosts_t *hosts, host_entry_t *entry, problem_t *problem)
{
    const host_entry_t *known = hosts_find(hosts, entry->name);
    if (known && ((known->port && entry->port && known->port != entry->port) ||
                  (known->user && entry->user && !same_text(known->user, entry->user))))
        return refuse(
            problem,
            "%s is listed again with another user or port; a host has one daemon, so keep one",
            entry->name);
    if (entry->max_slots && entry->slots > entry->max_slots)
        return refuse(problem, "slots=%u is more than max_slots=%u", entry->slots,
                      entry->max_slots);
    if (entry->max_slots && entry->slots == 0) {
        entry->slots = entry->max_slots;
        entry->counted = true;
    }
    if (hosts->mention_count >= MAX_RANKS)
        return refuse(problem, "hosts are named more than the limit of %d times", MAX_RANKS);
    return check_name("host", entry->name, problem) &&
           (hosts->count < MAX_HOSTS ||
            refuse(problem, "there are more than the limit of %d hosts", MAX_HOSTS));
}

bool hosts_add_spec(hosts_t *hosts, const char *spec, const host_entry_t *base, problem_t *problem)
{
    char *copy = xstrdup(spec);
    host_entry_t entry = *base;
    strv_t names = {0};
    bool ok = parse_spec(copy, &entry, problem) && hostlist_expand(entry.name, &names, problem);
    for (size_t i = 0; ok && i < names.count; i++) {
        entry.name = names.items[i];
        ok = check_entry(hosts, &entry, problem);
        if (ok)
            hosts_add(hosts, &entry);
    }
    strv_clear(&names);
    free(copy);
    return ok;
}

bool hosts_add_list(hosts_t *hosts, const char *list, const char *origin, problem_t *problem)
{
    strv_t items = {0};
    hostlist_split(list, &items);
    bool ok = items.count > 0 || refuse(problem, "the list of hosts is empty");
    for (size_t i = 0; ok && i < items.count; i++)
        ok = hosts_add_spec(hosts, items.items[i],
                            &(host_entry_t){.slots = 1, .origin = (char *) origin}, problem);
    strv_clear(&items);
    return ok;
}

static void code_mentions(codec_t *codec, hosts_t *hosts)
{
    size_t count = code_count(codec, hosts->mention_count);
    for (size_t i = 0; i < count && !codec->in.failed; i++) {
        bool is_encoding = codec->mode == ENCODING;
        uint32_t position = is_encoding ? hosts->mentions[i].entry->position : 0,
                 slots = is_encoding ? hosts->mentions[i].slots : 0;
        code_below(codec, &position, (uint32_t) hosts->count);
        code_below(codec, &slots, MAX_RANKS + 1);
        if (!is_encoding && !codec->in.failed)
            add_mention(hosts, hosts->items[position], slots);
    }
}

/* Only the names, the slots and the order travel. */
void code_hosts(codec_t *codec, hosts_t *hosts)
{
    size_t count = code_count(codec, hosts->count);
    for (size_t i = 0; i < count && codec->mode != RELEASING; i++) {
        host_entry_t entry = codec->mode == ENCODING ? *hosts->items[i] : (host_entry_t){0};
        code_text(codec, (const char **) &entry.name);
        code_below(codec, &entry.slots, MAX_RANKS + 1);
        code_bool(codec, &entry.counted);
        if (codec->mode == DECODING)
            merge(hosts, &entry);
    }
    if (codec->mode == RELEASING)
        hosts_clear(hosts);
    else
        code_mentions(codec, hosts);
}
