#include "orte/job/soft.h"

#include "opal/util/text.h"

/* "A", "A:B" or "A:B:STEP", made to rise. */
typedef struct {
    int64_t first, last, step;
} triplet_t;

static bool parse_triplet(const char *text, triplet_t *triplet)
{
    strv_t words = strv_split(text, ": ");
    int64_t numbers[] = {0, 0, 1};
    bool ok = words.count > 0 && words.count <= COUNT_OF(numbers);
    for (size_t i = 0; ok && i < words.count; i++)
        ok = parse_integer(words.items[i], INT32_MIN, INT32_MAX, &numbers[i]);
    int64_t first = numbers[0], last = words.count > 1 ? numbers[1] : first, step = numbers[2];
    strv_clear(&words);
    if (!ok || step == 0 || (last - first) * step < 0)
        return false;
    *triplet = step > 0 ? (triplet_t){.first = first, .last = last, .step = step}
                        : (triplet_t){.first = first + (last - first) / step * step,
                                      .last = first,
                                      .step = -step};
    return true;
}

/* False if the list is malformed. */
static bool find_largest(const char *list, int64_t most, int64_t *largest)
{
    strv_t items = strv_split(list, ",");
    bool ok = items.count > 0;
    for (size_t i = 0; ok && i < items.count; i++) {
        triplet_t range;
        if ((ok = parse_triplet(items.items[i], &range)) && range.first <= most)
            *largest = MAX(*largest, range.first + (MIN(range.last, most) - range.first) /
                                                       range.step * range.step);
    }
    strv_clear(&items);
    return ok;
}

bool soft_check(const char *list, problem_t *problem)
{
    return find_largest(list, 0, &(int64_t){0}) ||
           refuse(problem,
                  "the info key soft must list numbers and ranges, such as 1,4:64:4, not \"%s\"",
                  list);
}

uint32_t soft_round_down(const char *list, uint32_t most)
{
    int64_t largest = 0;
    return find_largest(list, most, &largest) ? (uint32_t) largest : 0;
}
