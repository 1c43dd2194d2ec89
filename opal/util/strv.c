#include "opal/util/strv.h"

#include "opal/util/containers.h"
#include "opal/util/text.h"

void strv_take(strv_t *list, char *text)
{
    list->items = grow_array(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = text;
}

void strv_add(strv_t *list, const char *text)
{
    strv_take(list, xstrdup(text));
}

void strv_addf(strv_t *list, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strv_take(list, xvasprintf(format, arguments));
    va_end(arguments);
}

void strv_extend(strv_t *list, char *const *items)
{
    for (; items && *items; items++)
        strv_add(list, *items);
}

void strv_clear(strv_t *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (strv_t){0};
}

bool strv_contains(const strv_t *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (same_text(list->items[i], text))
            return true;
    return false;
}

strv_t strv_split(const char *text, const char *separators)
{
    strv_t list = {0};
    for (text += strspn(text, separators); *text; text += strspn(text, separators)) {
        size_t length = strcspn(text, separators);
        strv_take(&list, xstrndup(text, length));
        text += length;
    }
    return list;
}

char *strv_join(const strv_t *list, const char *separator)
{
    size_t size = 1;
    for (size_t i = 0; i < list->count; i++)
        size += strlen(separator) + strlen(list->items[i]);
    char *text = xcalloc(size, 1), *end = text;
    for (size_t i = 0; i < list->count; i++)
        end = stpcpy(stpcpy(end, i ? separator : ""), list->items[i]);
    return text;
}

/* Most names differ in their first letter, and a rank's start compares thousands. */
static bool starts_with(const char *entry, const char *text, size_t length)
{
    return length == 0 || (*entry == *text && strncmp(entry, text, length) == 0);
}

static char **find_entry(const strv_t *env, const char *name, size_t length)
{
    for (size_t i = 0; i < env->count; i++)
        if (starts_with(env->items[i], name, length) && env->items[i][length] == '=')
            return &env->items[i];
    return NULL;
}

const char *env_get(const strv_t *env, const char *name)
{
    char **entry = find_entry(env, name, strlen(name));
    return entry ? *entry + strlen(name) + 1 : NULL;
}

static void take_entry(strv_t *env, char *entry)
{
    char **old = find_entry(env, entry, strcspn(entry, "="));
    if (!old) {
        strv_take(env, entry);
        return;
    }
    free(*old);
    *old = entry;
}

void env_put(strv_t *env, const char *entry)
{
    take_entry(env, xstrdup(entry));
}

void env_set(strv_t *env, const char *name, const char *value)
{
    take_entry(env, xasprintf("%s=%s", name, value));
}

void env_setf(strv_t *env, const char *name, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *value = xvasprintf(format, arguments);
    va_end(arguments);
    env_set(env, name, value);
    free(value);
}

void env_default(strv_t *env, const char *name, const char *value)
{
    if (!env_get(env, name))
        env_set(env, name, value);
}

/* Positions in an environment by name, so that work on two long ones is not quadratic. */
typedef struct {
    size_t position;
    UT_hash_handle hh;
} env_index_t;

static env_index_t *index_find(env_index_t *index, const char *entry)
{
    env_index_t *found;
    HASH_FIND(hh, index, entry, strcspn(entry, "="), found);
    return found;
}

/* Borrows the entry. */
static void index_add(env_index_t **index, const char *entry, size_t position)
{
    env_index_t *added = NEW(env_index_t);
    added->position = position;
    HASH_ADD_KEYPTR(hh, *index, entry, strcspn(entry, "="), added);
}

/* Of several entries with one name, the last. */
static env_index_t *index_create(const strv_t *env)
{
    env_index_t *index = NULL;
    for (size_t i = env->count; i-- > 0;)
        if (!index_find(index, env->items[i]))
            index_add(&index, env->items[i], i);
    return index;
}

void env_merge(strv_t *env, const strv_t *stronger)
{
    env_index_t *index = index_create(stronger);
    bool *is_placed = NEW_ARRAY(bool, stronger->count);
    for (size_t i = 0; i < env->count; i++) {
        const env_index_t *found = index_find(index, env->items[i]);
        if (found) {
            replace_text(&env->items[i], stronger->items[found->position]);
            is_placed[found->position] = true;
        }
    }
    for (size_t i = 0; i < stronger->count; i++)
        if (!is_placed[i] && index_find(index, stronger->items[i])->position == i)
            strv_add(env, stronger->items[i]);
    free(is_placed);
    HASH_DESTROY(index, free);
}

void env_subtract(strv_t *env, const strv_t *other)
{
    env_index_t *index = index_create(other);
    strv_t rest = {0};
    for (size_t i = 0; i < env->count; i++) {
        const env_index_t *found = index_find(index, env->items[i]);
        if (!found || !same_text(other->items[found->position], env->items[i]))
            strv_add(&rest, env->items[i]);
    }
    HASH_DESTROY(index, free);
    strv_clear(env);
    *env = rest;
}

strv_t env_select(const strv_t *env, const char *const *patterns)
{
    strv_t selected = {0};
    for (size_t i = 0; i < env->count; i++)
        if (env_entry_matches_any(env->items[i], patterns))
            strv_add(&selected, env->items[i]);
    return selected;
}

void env_inherit(strv_t *env, const strv_t *weaker)
{
    strv_t both = {0};
    env_merge(&both, weaker);
    env_merge(&both, env);
    strv_clear(env);
    *env = both;
}

bool env_entry_matches(const char *entry, const char *pattern)
{
    size_t length = strlen(pattern);
    if (length > 0 && pattern[length - 1] == '*')
        return starts_with(entry, pattern, length - 1);
    return starts_with(entry, pattern, length) && (entry[length] == '=' || !entry[length]);
}

bool env_entry_matches_any(const char *entry, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (env_entry_matches(entry, *patterns))
            return true;
    return false;
}

void env_unset(strv_t *env, const char *pattern)
{
    size_t kept = 0;
    for (size_t i = 0; i < env->count; i++) {
        if (env_entry_matches(env->items[i], pattern))
            free(env->items[i]);
        else
            env->items[kept++] = env->items[i];
    }
    if (env->items)
        env->items[kept] = NULL;
    env->count = kept;
}
