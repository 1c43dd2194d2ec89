#include "opal/util/hostlist.h"

#include <ctype.h>

#include "opal/util/bounds.h"
#include "opal/util/idset.h"
#include "opal/util/text.h"

enum { MAX_DIGITS = 9, MAX_BRACKETS = 8 };

/* The numbers of one bracket, as text, and the literal text before it. */
typedef struct {
    char *before;
    strv_t numbers;
} dimension_t;

typedef struct {
    dimension_t dimensions[MAX_BRACKETS];
    size_t count;
    const char *suffix;
    size_t product;
} pattern_t;

void hostlist_split(const char *text, strv_t *items)
{
    while (*text) {
        size_t length = 0;
        for (bool inside = false; text[length] && (inside || !strchr(", \t\n", text[length]));
             length++)
            inside = text[length] == '[' || (inside && text[length] != ']');
        if (length > 0)
            strv_take(items, xstrndup(text, length));
        text += length + (text[length] != '\0');
    }
}

static const char *read_number(const char *text, unsigned long *value, int *width)
{
    text += strspn(text, " ");
    *width = (int) MIN(strspn(text, "0123456789"), MAX_DIGITS + 1);
    if (*width == 0 || *width > MAX_DIGITS)
        return NULL;
    *value = strtoul(text, NULL, 10);
    return text + *width + strspn(text + *width, " ");
}

/* Reads "1,3-4]" and returns what follows, or NULL. Stops early once there are too many. */
static const char *read_bracket(const char *text, strv_t *numbers, size_t *count)
{
    do {
        unsigned long low, high;
        int width, high_width;
        if (!(text = read_number(text, &low, &width)))
            return NULL;
        high = low;
        if (*text == '-' && (!(text = read_number(text + 1, &high, &high_width)) || high < low))
            return NULL;
        *count += high - low + 1;
        for (; low <= high && *count <= MAX_HOSTS; low++)
            strv_addf(numbers, "%0*lu", width, low);
    } while (*text++ == ',');
    return text[-1] == ']' ? text : NULL;
}

static bool pattern_parse(pattern_t *pattern, const char *item, problem_t *problem)
{
    const char *at = item;
    pattern->product = 1;
    for (const char *open; (open = strchr(at, '[')) && pattern->count < MAX_BRACKETS;) {
        dimension_t *dimension = &pattern->dimensions[pattern->count++];
        dimension->before = xstrndup(at, (size_t) (open - at));
        size_t count = 0;
        if (!(at = read_bracket(open + 1, &dimension->numbers, &count)))
            return refuse(problem, "bad range in \"%s\"; write rising numbers, as in n[01-16,20]",
                          item);
        pattern->product *= MIN(count, MAX_HOSTS + 1);
        if (pattern->product > MAX_HOSTS)
            return refuse(problem, "\"%s\" names more than the limit of %d hosts", item, MAX_HOSTS);
    }
    pattern->suffix = at;
    return !strpbrk(at, "[]") || refuse(problem, "unmatched bracket in \"%s\"", item);
}

/* Slurm's order: the last bracket varies fastest, and then the others from left to right. */
static char *pattern_name(const pattern_t *pattern, size_t index)
{
    const char *numbers[MAX_BRACKETS] = {0};
    for (size_t i = 0; i < pattern->count; i++) {
        size_t which = i == 0 ? pattern->count - 1 : i - 1;
        const strv_t *choices = &pattern->dimensions[which].numbers;
        numbers[which] = choices->items[index % choices->count];
        index /= choices->count;
    }
    char name[2 * MAX_NAME_LENGTH];
    size_t used = 0;
    for (size_t i = 0; i < pattern->count; i++)
        used += (size_t) snprintf(name + used, sizeof name - used, "%s%s",
                                  pattern->dimensions[i].before, numbers[i]);
    snprintf(name + used, sizeof name - used, "%s", pattern->suffix);
    return xstrdup(name);
}

static bool expand_item(const char *item, strv_t *names, problem_t *problem)
{
    pattern_t pattern = {0};
    bool ok = pattern_parse(&pattern, item, problem);
    size_t letters = ok ? strlen(pattern.suffix) : 0;
    for (size_t i = 0; i < pattern.count; i++)
        letters += strlen(pattern.dimensions[i].before);
    if (ok && letters > MAX_NAME_LENGTH)
        ok = refuse(problem, "the host name \"%.40s...\" is longer than %d characters", item,
                    MAX_NAME_LENGTH);
    if (ok && names->count + pattern.product > MAX_HOSTS)
        ok = refuse(problem, "\"%s\" goes past the limit of %d hosts", item, MAX_HOSTS);
    for (size_t i = 0; ok && i < pattern.product; i++)
        strv_take(names, pattern_name(&pattern, i));
    for (size_t i = 0; i < pattern.count; i++) {
        free(pattern.dimensions[i].before);
        strv_clear(&pattern.dimensions[i].numbers);
    }
    return ok;
}

bool hostlist_expand(const char *text, strv_t *names, problem_t *problem)
{
    strv_t items = {0};
    hostlist_split(text, &items);
    bool ok = true;
    for (size_t i = 0; ok && i < items.count; i++)
        ok = expand_item(items.items[i], names, problem);
    strv_clear(&items);
    return ok;
}

/* Where a name's final digits begin. */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name), stem = length;
    while (stem > 0 && length - stem < MAX_DIGITS && isdigit((unsigned char) name[stem - 1]))
        stem--;
    return stem;
}

static bool same_stem(const char *a, const char *b)
{
    size_t stem = stem_length(a);
    return a[stem] && stem_length(b) == stem && b[stem] && strncmp(a, b, stem) == 0;
}

char *hostlist_successor(const char *name)
{
    size_t stem = stem_length(name);
    if (!name[stem])
        return NULL;
    return xasprintf("%.*s%0*lu", (int) stem, name, (int) strlen(name + stem),
                     strtoul(name + stem, NULL, 10) + 1);
}

static bool follows(const char *name, const char *previous)
{
    char *next = same_stem(name, previous) ? hostlist_successor(previous) : NULL;
    bool is_next = next && same_text(name, next);
    free(next);
    return is_next;
}

static char *compress_names(const strv_t *names, size_t most_runs)
{
    draft_t draft;
    FILE *out = draft_open(&draft);
    char *const *name = names->items;
    bool open = false;
    size_t first = 0;
    for (size_t runs = 0, end; first < names->count && runs < most_runs; runs++, first = end) {
        for (end = first + 1; end < names->count && follows(name[end], name[end - 1]); end++)
            continue;
        bool continues =
            end < names->count && runs + 1 < most_runs && same_stem(name[first], name[end]);
        int stem = (int) stem_length(name[first]);
        fprintf(out, "%s%.*s", first ? "," : "", open ? 0 : stem, name[first]);
        if (!open && (open = continues || end - first > 1))
            fputc('[', out);
        fputs(name[first] + stem, out);
        if (end - first > 1)
            fprintf(out, "-%s", name[end - 1] + stem);
        if (open && !(open = continues))
            fputc(']', out);
    }
    if (first < names->count)
        fprintf(out, " and %zu more", names->count - first);
    return draft_close(&draft);
}

char *hostlist_compress(const strv_t *names)
{
    return compress_names(names, MAX_SHOWN_RUNS);
}

char *hostlist_compress_all(const strv_t *names)
{
    return compress_names(names, SIZE_MAX);
}
