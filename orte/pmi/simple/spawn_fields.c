#include "orte/pmi/simple/spawn_fields.h"

#include "opal/util/bounds.h"
#include "opal/util/text.h"
#include "orte/pmi/spawn_info.h"

struct spawn_names {
    const char *opener; /* how the first field of each program begins */
    const char *program, *count;
    /* Each of these is followed by a number. */
    const char *argument, *preput_key, *preput_value, *info_key, *info_value;
    size_t first_argument;
};

const spawn_names_t pmi1_spawn_names = {.opener = "mcmd=",
                                        .program = "execname",
                                        .count = "nprocs",
                                        .argument = "arg",
                                        .preput_key = "preput_key_",
                                        .preput_value = "preput_val_",
                                        .info_key = "info_key_",
                                        .info_value = "info_val_",
                                        .first_argument = 1};

const spawn_names_t pmi2_spawn_names = {.opener = "subcmd=",
                                        .program = "subcmd",
                                        .count = "maxprocs",
                                        .argument = "argv",
                                        .preput_key = "ppkey",
                                        .preput_value = "ppval",
                                        .info_key = "infokey",
                                        .info_value = "infoval",
                                        .first_argument = 0};

static const char *numbered_field(const strv_t *fields, const char *stem, size_t number)
{
    char name[48];
    snprintf(name, sizeof name, "%s%zu", stem, number);
    return env_get(fields, name);
}

static bool parse_program(const strv_t *fields, const spawn_names_t *names, const char *wdir,
                          job_spec_t *spec, problem_t *problem)
{
    const char *program = env_get(fields, names->program), *count = env_get(fields, names->count),
               *key, *value;
    segment_t *segment = APPEND(spec->segments, spec->segment_count);
    if (!program || !count || !parse_count(count, 1, MAX_RANKS, &segment->count))
        return refuse(problem, "the request names no program, or no number of ranks");
    strv_add(&segment->program.argv, program);
    for (size_t i = names->first_argument; (value = numbered_field(fields, names->argument, i));
         i++)
        strv_add(&segment->program.argv, value);
    for (size_t i = 0; (key = numbered_field(fields, names->preput_key, i)) &&
                       (value = numbered_field(fields, names->preput_value, i));
         i++)
        env_set(&spec->preput, key, value);
    for (size_t i = 0; (key = numbered_field(fields, names->info_key, i)) &&
                       (value = numbered_field(fields, names->info_value, i));
         i++)
        if (same_text(key, "file") ? !spawn_info_read_file(segment, wdir, value, problem)
                                   : !spawn_info_apply(segment, key, value, problem))
            return false;
    return true;
}

/* Fields that come before the first opener count as the first program's. */
bool spawn_fields_parse(const strv_t *fields, const spawn_names_t *names, const char *wdir,
                        job_spec_t *spec, problem_t *problem)
{
    bool ok;
    size_t next = 0;
    do {
        strv_t of_program = {0};
        for (size_t openers = 0; next < fields->count; next++) {
            if (after_prefix(fields->items[next], names->opener) && ++openers > 1)
                break;
            strv_add(&of_program, fields->items[next]);
        }
        ok = parse_program(&of_program, names, wdir, spec, problem);
        strv_clear(&of_program);
    } while (ok && next < fields->count);
    return ok;
}
