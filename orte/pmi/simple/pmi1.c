#include "orte/pmi/simple/pmi1.h"

#include "opal/util/text.h"
#include "orte/pmi/simple/barriers.h"
#include "orte/pmi/simple/names.h"
#include "orte/pmi/simple/pmi1_wire.h"
#include "orte/pmi/simple/pmi2_wire.h"
#include "orte/pmi/simple/spawn.h"

PRINTF_LIKE(2) static void answer(const client_t *client, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = xvasprintf(format, arguments);
    va_end(arguments);
    client_write(client, xasprintf("%s\n", line));
    free(line);
}

/* A PMI-2 client may have stored a value that no line can carry. */
static bool fits_a_line(const char *value)
{
    return value && !strchr(value, '\n');
}

/* MPICH 5 asks for 1.1, so that older servers accept it, and learns from an answer of 1.2 that
 * there are group barriers. Flux's client refuses any version but the one it has asked for. */
static int choose_subversion(const client_t *client, const strv_t *command)
{
    return client->is_mpich || same_text(env_get(command, "pmi_subversion"), "2") ? 2 : 1;
}

/* A client of PMI-2 joins later, with fullinit. */
static void do_init(client_t *client, const strv_t *command)
{
    const char *version = field(command, "pmi_version");
    if (same_text(version, "2")) {
        client_write(client, xstrdup(PMI2_INIT_ANSWER));
    } else if (same_text(version, "1")) {
        client_notify(client, (rank_event_t){.kind = EVENT_JOINED_BY_PMI1});
        answer(client, "cmd=response_to_init pmi_version=1 pmi_subversion=%d rc=0",
               choose_subversion(client, command));
        client_notify(client, (rank_event_t){.kind = EVENT_APPROACHING});
    } else {
        client_fail_job(client, "asked for version \"%.20s\" of PMI; only 1 and 2 are served",
                        version);
    }
}

static void do_initack(client_t *client, const strv_t *command)
{
    answer(client, "cmd=initack\ncmd=set size=%u\ncmd=set rank=%u\ncmd=set debug=0",
           client->space->job->map.size, client->proc.rank);
}

static void do_get_maxes(client_t *client, const strv_t *command)
{
    answer(client, "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=%d rc=0",
           PMI1_LONGEST_VALUE);
}

static void do_get_appnum(client_t *client, const strv_t *command)
{
    answer(client, "cmd=appnum appnum=%u rc=0", client->space->job->map.program[client->proc.rank]);
}

static void do_get_my_kvsname(client_t *client, const strv_t *command)
{
    answer(client, "cmd=my_kvsname kvsname=%s rc=0",
           space_name(client->space, client->proc.job).text);
}

static void do_get_universe_size(client_t *client, const strv_t *command)
{
    answer(client, "cmd=universe_size size=%d rc=0", space_universe_size(client->space));
}

static void do_put(client_t *client, const strv_t *command)
{
    keys_put(space_keys(client->space), client->proc.rank, field(command, "key"),
             field(command, "value"));
    answer(client, "cmd=put_result rc=0 msg=success");
}

static void do_get(client_t *client, const strv_t *command)
{
    const char *value = client_get(client, field(command, "key"));
    if (fits_a_line(value))
        answer(client, "cmd=get_result rc=0 msg=success value=%s", value);
    else
        answer(client, "cmd=get_result rc=-1 msg=key_not_found value=unknown");
}

static void on_barrier_done(client_t *client, const strv_t *command, const reply_t *reply)
{
    const char *group = env_get(command, "group"), *colon = group ? strchr(group, ':') : NULL;
    if (group)
        answer(client, "cmd=barrier_out rc=0 tag=%s", colon ? colon + 1 : "0");
    else
        answer(client, "cmd=barrier_out rc=0");
}

static void enter_barrier(client_t *client, const strv_t *command, pmi1_group_t *group)
{
    const roster_t *roster = &client->space->job->roster;
    uint32_t self = client->space->host->self;
    if (group->kind == GROUP_NODE)
        group->ranks = idset_of(roster_ranks(roster, self), roster_count(roster, self));
    phrase_t purpose = group->tag ? phrase_of("PMI-1 barrier with the tag %d", group->tag)
                                  : phrase_of("PMI-1 barrier");
    barrier_enter(request_create(client, command, on_barrier_done), purpose.text,
                  group->kind == GROUP_WORLD ? NULL : &group->ranks, &key_exchange);
}

static void do_barrier_in(client_t *client, const strv_t *command)
{
    const char *text = env_get(command, "group");
    uint32_t size = client->space->job->map.size;
    pmi1_group_t group = {.kind = GROUP_WORLD};
    if (text && !pmi1_parse_group(text, size, &group))
        client_fail_job(client,
                        "entered a PMI-1 barrier of \"%.60s\", which is no group of ranks below %u",
                        text, size);
    else if (group.kind == GROUP_LISTED &&
             !ids_find(group.ranks.items, group.ranks.count, client->proc.rank))
        client_fail_job(client, "entered a PMI-1 barrier of \"%.60s\", but is not in that group",
                        text);
    else
        enter_barrier(client, command, &group);
    idset_clear(&group.ranks);
}

static void do_finalize(client_t *client, const strv_t *command)
{
    client_notify(client, (rank_event_t){.kind = EVENT_FINALIZED});
    answer(client, "cmd=finalize_ack rc=0");
}

static void do_abort(client_t *client, const strv_t *command)
{
    int64_t code = 1;
    parse_integer(field(command, "exitcode"), INT32_MIN, INT32_MAX, &code);
    client_notify(client, (rank_event_t){.kind = EVENT_ABORTED, .code = (int) code});
}

static const char *outcome(bool succeeded)
{
    return succeeded ? "info=ok rc=0 msg=success" : "info=failed rc=1 msg=failed";
}

static void on_published(client_t *client, const strv_t *command, const reply_t *reply)
{
    answer(client, "cmd=publish_result %s", outcome(reply->status == REPLY_OK));
}

static void do_publish_name(client_t *client, const strv_t *command)
{
    ask_about_name(request_create(client, command, on_published), MSG_PUBLISH,
                   field(command, "service"));
}

static void on_unpublished(client_t *client, const strv_t *command, const reply_t *reply)
{
    answer(client, "cmd=unpublish_result %s", outcome(reply->status == REPLY_OK));
}

static void do_unpublish_name(client_t *client, const strv_t *command)
{
    ask_about_name(request_create(client, command, on_unpublished), MSG_UNPUBLISH,
                   field(command, "service"));
}

static void on_looked_up(client_t *client, const strv_t *command, const reply_t *reply)
{
    const char *port = found_port(reply);
    if (fits_a_line(port))
        answer(client, "cmd=lookup_result port=%s %s", port, outcome(true));
    else
        answer(client, "cmd=lookup_result %s", outcome(false));
}

static void do_lookup_name(client_t *client, const strv_t *command)
{
    ask_about_name(request_create(client, command, on_looked_up), MSG_LOOKUP,
                   field(command, "service"));
}

/* Each rank that a soft spawn has gone without has an error code, as far as the line has room. */
static void on_spawned(client_t *client, const strv_t *command, const reply_t *reply)
{
    uint32_t wanted;
    bool lists_codes =
        reply->status == REPLY_OK && parse_count(field(command, "wanted"), reply->spawned_size + 1,
                                                 PMI1_LONGEST_VALUE / 3 - 1, &wanted);
    draft_t draft;
    FILE *out = draft_open(&draft);
    for (uint32_t i = 0; lists_codes && i < wanted; i++)
        fprintf(out, "%s%d", i ? "," : " errcodes=", i >= reply->spawned_size);
    answer(client, "cmd=spawn_result rc=%d%s", reply->status == REPLY_OK ? 0 : -1,
           draft_close(&draft));
    free(draft.text);
}

/* A command comes for each program, and only the last is answered. */
static void do_spawn(client_t *client, const strv_t *command)
{
    spawn_add(client, command);
    if (same_text(field(command, "spawnssofar"), field(command, "totspawns")))
        spawn_start(request_create(client, command, on_spawned), &pmi1_spawn_names);
}

void pmi1_execute(client_t *client, const strv_t *command)
{
    static const struct {
        const char *name;
        void (*run)(client_t *client, const strv_t *command);
    } commands[] = {
        {"initack", do_initack},
        {"init", do_init},
        {"get_maxes", do_get_maxes},
        {"get_appnum", do_get_appnum},
        {"get_my_kvsname", do_get_my_kvsname},
        {"get_universe_size", do_get_universe_size},
        {"put", do_put},
        {"get", do_get},
        {"barrier_in", do_barrier_in},
        {"finalize", do_finalize},
        {"abort", do_abort},
        {"publish_name", do_publish_name},
        {"unpublish_name", do_unpublish_name},
        {"lookup_name", do_lookup_name},
        {"spawn", do_spawn},
    };
    const char *name = field(command, env_get(command, "mcmd") ? "mcmd" : "cmd");
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (same_text(name, commands[i].name)) {
            commands[i].run(client, command);
            return;
        }
    }
    if (command->count > 0)
        client_fail_job(client, "sent \"%.60s\" on PMI_FD, which is no PMI-1 command",
                        command->items[0]);
}
