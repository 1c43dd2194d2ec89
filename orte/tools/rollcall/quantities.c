#include "orte/tools/rollcall/quantities.h"

#include "opal/util/bounds.h"
#include "opal/util/text.h"

typedef struct {
    const char *suffix;
    double factor;
} unit_t;

static const unit_t times[] = {{"", 1e-6}, {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {0}};
static const unit_t sizes[] = {{"", 1},        {"k", 1 << 10}, {"K", 1 << 10},
                               {"M", 1 << 20}, {"G", 1 << 30}, {0}};
static const unit_t rates[] = {{"", 1e9 / 8}, {"Gbit/s", 1e9 / 8}, {"Mbit/s", 1e6 / 8},
                               {"GB/s", 1e9}, {"MB/s", 1e6},       {0}};

bool read_quantity(const char *flag, const char *text, quantity_t kind, double *value,
                   problem_t *problem)
{
    if (!text)
        return true;
    char *suffix;
    double number = strtod(text, &suffix);
    for (const unit_t *unit = (const unit_t *[]){times, sizes, rates}[kind];
         unit->suffix && suffix != text && number >= 0 && number < 1e15; unit++) {
        if (same_text(suffix, unit->suffix)) {
            *value = number * unit->factor;
            return true;
        }
    }
    return refuse(problem, "%s cannot be \"%s\"; --help shows what it takes", flag, text);
}

static bool read_operation(const char *text, grpcomm_operation_t *operation, problem_t *problem)
{
    for (*operation = 0; *operation < GRPCOMM_OPERATIONS; ++*operation)
        if (!text || same_text(text, grpcomm_operation_name(*operation)))
            return true;
    return refuse(problem, "--operation must be allgather, barrier or xcast, not \"%s\"", text);
}

bool read_collective(const char *operation, const char *bytes, scenario_t *scenario,
                     problem_t *problem)
{
    double size = 0;
    bool ok = read_operation(operation, &scenario->operation, problem) &&
              read_quantity("--bytes", bytes, QUANTITY_SIZE, &size, problem) &&
              (size <= MAX_FRAME_BYTES || refuse(problem, "--bytes can be at most 1G"));
    scenario->bytes = ok && scenario->operation != GRPCOMM_BARRIER ? (uint32_t) size : 0;
    return ok;
}
