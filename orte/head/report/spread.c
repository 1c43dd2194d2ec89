#include "orte/head/report/spread.h"

#include "opal/util/idset.h"
#include "opal/util/text.h"

/* A rank stands out if it is this far from the median, and also by the least that matters. */
#define HIGH_FACTOR 1.5
#define LOW_FACTOR 0.5
static const double least_difference[] = {
    [QUANTITY_CPU_PERCENT] = 25, [QUANTITY_CPU_SECONDS] = 0.5, [QUANTITY_KILOBYTES] = 32 << 10};

amount_t amount_of(quantity_t quantity, double value)
{
    amount_t amount;
    if (quantity == QUANTITY_CPU_PERCENT)
        snprintf(amount.text, sizeof amount.text, "%.0f%%", value);
    else if (quantity == QUANTITY_CPU_SECONDS)
        snprintf(amount.text, sizeof amount.text, "%.*f s", value < 100 ? 2 : 0, value);
    else if (value < 1 << 20)
        snprintf(amount.text, sizeof amount.text, "%.0f MB", value / (1 << 10));
    else
        snprintf(amount.text, sizeof amount.text, "%.1f GB", value / (1 << 20));
    return amount;
}

static int by_value(const void *a, const void *b)
{
    const sample_t *left = a, *right = b;
    return (left->value > right->value) - (left->value < right->value);
}

static void name_outliers(FILE *out, const char *title, const running_job_t *job,
                          const sample_t *samples, size_t count)
{
    if (count == 0)
        return;
    idset_t ranks = {0};
    for (size_t i = 0; i < count; i++)
        idset_add(&ranks, samples[i].rank);
    fprintf(out, "; %s: %s", title, job_describe_ranks(job, ranks).text);
}

char *spread_describe(const running_job_t *job, quantity_t quantity, sample_t *samples,
                      size_t count)
{
    qsort(samples, count, sizeof *samples, by_value);
    double median = samples[(count - 1) / 2].value, least = least_difference[quantity];
    size_t low = 0, high = count;
    while (samples[low].value < MIN(median * LOW_FACTOR, median - least))
        low++;
    while (samples[high - 1].value > MAX(median * HIGH_FACTOR, median + least))
        high--;
    draft_t draft;
    FILE *out = draft_open(&draft);
    fprintf(out, "median %s, from %s to %s", amount_of(quantity, median).text,
            amount_of(quantity, samples[0].value).text,
            amount_of(quantity, samples[count - 1].value).text);
    name_outliers(out, "low", job, samples, low);
    name_outliers(out, "high", job, samples + high, count - high);
    return draft_close(&draft);
}
