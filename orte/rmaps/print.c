/* A map, for people and for programs. */
#include "opal/util/hostlist.h"
#include "opal/util/idset.h"
#include "opal/util/json.h"
#include "orte/rmaps/rmaps.h"

static int widest(const map_t *map, const uint32_t *column, char *const *texts, int least)
{
    for (uint32_t rank = 0; rank < map->size; rank++)
        least = MAX(least, (int) strlen(texts[column[rank]]));
    return least;
}

void map_print_table(FILE *out, const map_t *map, char *const *names, const job_spec_t *spec)
{
    int rank_width = MAX(4, snprintf(NULL, 0, "%u", map->size - 1));
    int host_width = widest(map, map->host, names, 4);
    int cpus_width = widest(map, map->cpus, map->texts.items, 4);
    int gpus_width = widest(map, map->gpus, map->texts.items, 4);
    fprintf(out, "%*s  %-*s  %-*s  %-*s  program\n", rank_width, "rank", host_width, "host",
            cpus_width, "cpus", gpus_width, "gpus");
    for (uint32_t rank = 0; rank < map->size; rank++)
        fprintf(out, "%*u  %-*s  %-*s  %-*s  %s\n", rank_width, rank, host_width,
                names[map->host[rank]], cpus_width, map->cpus[rank] ? map_cpus(map, rank) : "all",
                gpus_width, map->gpus[rank] ? map_gpus(map, rank) : "-",
                spec->segments[map->program[rank]].program.argv.items[0]);
}

static char *encode_devices(const char *list)
{
    strv_t ids = strv_split(list, ",");
    char *encoded = json_encode(json_from_strv(&ids));
    strv_clear(&ids);
    return encoded;
}

/* A million ranks have few hosts and device lists between them, so each is encoded once. */
void map_print_json(FILE *out, const map_t *map, char *const *names)
{
    uint32_t host_count = 0;
    for (uint32_t rank = 0; rank < map->size; rank++)
        host_count = MAX(host_count, map->host[rank] + 1);
    char **cache = NEW_ARRAY(char *, host_count + map->texts.count);
    for (uint32_t rank = 0; rank < map->size; rank++) {
        char **host = &cache[map->host[rank]], **gpus = &cache[host_count + map->gpus[rank]];
        *host = *host ? *host : json_encode(json_from_text(names[map->host[rank]]));
        *gpus = *gpus ? *gpus : encode_devices(map_gpus(map, rank));
        const char *quote = map->cpus[rank] ? "\"" : "";
        fprintf(out, "{\"rank\": %u, \"host\": %s, \"cpus\": %s%s%s, \"gpus\": %s}\n", rank, *host,
                quote, map->cpus[rank] ? map_cpus(map, rank) : "null", quote, *gpus);
    }
    for (size_t i = 0; i < host_count + map->texts.count; i++)
        free(cache[i]);
    free(cache);
}

char *map_describe_unbound(const map_t *map, char *const *names, const job_spec_t *spec)
{
    bool *asks = NEW_ARRAY(bool, spec->segment_count);
    for (size_t i = 0; i < spec->segment_count; i++)
        asks[i] = rmaps_asks_for_binding(spec, &spec->segments[i]);
    uint32_t *hosts = NULL;
    size_t count = 0;
    unbound_t why = UNBOUND_HAS_WHOLE_HOST;
    for (uint32_t rank = 0; rank < map->size; rank++) {
        if (map->unbound[rank] == UNBOUND_PAST_LIST ||
            (asks[map->program[rank]] && map->unbound[rank] != UNBOUND_HAS_WHOLE_HOST)) {
            *APPEND(hosts, count) = map->host[rank];
            why = map->unbound[rank];
        }
    }
    free(asks);
    if (count == 0)
        return NULL;
    strv_t named = {0};
    count = ids_sort_unique(hosts, count);
    for (size_t i = 0; i < count; i++)
        strv_add(&named, names[hosts[i]]);
    char *list = hostlist_compress(&named),
         *text =
             xasprintf("%sranks on %s are not bound, as %s; --bind-to core:overload-allowed binds "
                       "them, and --bind-to none says nothing",
                       why == UNBOUND_PAST_LIST ? "some " : "", list, unbound_reason(why));
    free(list);
    free(hosts);
    strv_clear(&named);
    return text;
}
