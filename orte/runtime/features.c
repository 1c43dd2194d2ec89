#include "orte/runtime/features.h"

#include "opal/util/text.h"

registered_t *known_features;

void registration_add(registered_t **list, registered_t *entry)
{
    while (*list && strcmp((*list)->name, entry->name) < 0)
        list = &(*list)->next;
    entry->next = *list;
    *list = entry;
}

void *features_find(const features_t *features, const feature_t *feature)
{
    for (size_t i = 0; i < features->count; i++)
        if (features->items[i].type == feature)
            return features->items[i].data;
    return NULL;
}

void *features_enable(features_t *features, const feature_t *feature)
{
    if (!features_find(features, feature))
        *APPEND(features->items, features->count) =
            (struct feature_entry){feature, xcalloc(1, feature->options.size)};
    return features_find(features, feature);
}

static void code_entry(codec_t *codec, struct feature_entry *entry)
{
    const feature_t *feature = entry->type;
    const char *name = feature ? feature->name : "";
    code_text(codec, &name);
    if (codec->mode == DECODING) {
        for (const registered_t *known = known_features; known; known = known->next)
            feature = same_text(known->name, name) ? known->value : feature;
        code_require(codec, feature != NULL);
        *entry =
            (struct feature_entry){feature, feature ? xcalloc(1, feature->options.size) : NULL};
    }
    if (feature && feature->options.code)
        feature->options.code(codec, entry->data);
    if (codec->mode == RELEASING)
        free(entry->data);
}

void code_features(codec_t *codec, features_t *features)
{
    CODE_ARRAY(codec, features->items, features->count, code_entry);
}

features_t features_copy(const features_t *features)
{
    features_t copy = {0};
    CODE_COPY(code_features, features_t, &copy, features);
    return copy;
}

features_t features_for_daemons(const features_t *features)
{
    features_t chosen = {0};
    for (size_t i = 0; i < features->count; i++)
        if (((const feature_t *) features->items[i].type)->for_daemons)
            *APPEND(chosen.items, chosen.count) = features->items[i];
    features_t copy = features_copy(&chosen);
    free(chosen.items);
    return copy;
}

void features_clear(features_t *features)
{
    code_features(RELEASER, features);
    *features = (features_t){0};
}
