#include "opal/sys/files.h"
#include "opal/util/hostlist.h"
#include "opal/util/text.h"
#include "orte/iof/label.h"
#include "orte/job/hostfile.h"
#include "orte/mca/ras/slurm/allocation.h"
#include "orte/net/network.h"
#include "orte/pmi/simple/pmi1_wire.h"
#include "orte/pmi/simple/pmi2_wire.h"
#include "orte/pmi/simple/spawn_fields.h"
#include "orte/rmaps/rmaps.h"
#include "orte/runtime/settings.h"
#include "orte/tools/cli/command.h"
#include "test/fuzz/targets.h"

static problem_t problem;

static void parse_hostfile(char *text)
{
    hosts_t hosts = {0};
    hostfile_parse("f", text, &hosts, &problem);
    hosts_clear(&hosts);
}

static void place(const job_spec_t *spec)
{
    static topology_t *topology;
    static gpus_t gpus;
    if (!topology) {
        topology = topology_from_description("package:2 numa:2 core:2 pu:2", &problem);
        gpus = gpus_find(&(strv_t){0}, "3", NULL);
    }
    for (size_t i = 0; i < spec->segment_count; i++)
        if (spec->segments[i].count > 1000 || spec->segments[i].per_host > 1000)
            return; /* valid, but slow */
    host_entry_t entries[] = {{.name = "a", .max_slots = 40},
                              {.name = "b", .slots = 3, .max_slots = 40, .width = 2}};
    map_host_t hosts[] = {{.id = 0, .entry = &entries[0], .topology = topology, .gpus = &gpus},
                          {.id = 1, .entry = &entries[1], .topology = topology, .gpus = &gpus}};
    map_t map;
    if (spec->segment_count > 0 &&
        rmaps_place(spec, &(map_pool_t){hosts, 2, false, NULL}, &map, &problem))
        map_clear(&map);
}

static void parse_rankfile(char *text)
{
    job_spec_t spec = {0};
    strv_add(&APPEND(spec.segments, spec.segment_count)->program.argv, "app");
    if (rankfile_parse("f", text, &spec, &problem))
        place(&spec);
    job_spec_clear(&spec);
}

/* Every option, and then placement. Options that read files are left out. */
static void parse_appfile(char *text)
{
    command_t command = {0};
    if (!strstr(text, "-f") && !strstr(text, "file") &&
        command_parse_app_file(&command, "f", text, &problem))
        place(&command.submission.spec);
    command_clear(&command);
}

static void parse_spawn(const strv_t *fields, const spawn_names_t *names)
{
    job_spec_t spec = {0};
    spawn_fields_parse(fields, names, "/nonexistent", &spec, &problem);
    job_spec_clear(&spec);
}

static void parse_pmi1(char *text)
{
    strv_t fields;
    for (size_t length; (length = pmi1_parse(text, strlen(text), &fields)); text += length) {
        const char *members = env_get(&fields, "group");
        pmi1_group_t group;
        pmi1_parse_group(members ? members : "", 100, &group);
        idset_clear(&group.ranks);
        parse_spawn(&fields, &pmi1_spawn_names);
        strv_clear(&fields);
    }
}

/* It takes bytes and not a text, so that a NUL or a read past the end would show. */
static void decode_pmi2(unpacker_t *in)
{
    strv_t fields;
    for (size_t length;
         (length = pmi2_parse((const char *) in->rest.data, in->rest.size, &fields)) &&
         length != PMI2_MALFORMED;
         unpack_span(in, length)) {
        free(pmi2_format_answer(&fields, &fields));
        parse_spawn(&fields, &pmi2_spawn_names);
        strv_clear(&fields);
    }
}

static void parse_slurm(char *text)
{
    hosts_t nodes = {0};
    strv_t names = {0};
    free(slurm_parse_counts(text, 4));
    slurm_parse_gpu_counts(text, &nodes);
    hostlist_expand(text, &names, &problem);
    free(hostlist_compress(&names));
    strv_clear(&names);
    hosts_clear(&nodes);
}

/* The small grammars of parameters and variables. */
static void parse_values(char *text)
{
    char *host = NULL;
    endpoint_parse(text, &host, &(uint16_t){0});
    free(host);
    free(label_expand(text, &(origin_t){.host = "a"}));
    strv_t env = strv_split(text, "\n");
    gpus_t gpus = gpus_find(&env, text, NULL);
    gpus_clear(&gpus);
    strv_clear(&env);
    suggestion_consider(&(suggestion_t){.word = text}, "routed_radix");
    assignment_parse(text, &(assignment_t){0}, &problem);
}

const target_t parsers[] = {
    {"hostfile", .parse = parse_hostfile}, {"rankfile", .parse = parse_rankfile},
    {"appfile", .parse = parse_appfile},   {"pmi1", .parse = parse_pmi1},
    {"pmi2", .decode = decode_pmi2},       {"slurm", .parse = parse_slurm},
    {"values", .parse = parse_values},     {0}};
