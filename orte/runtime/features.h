/* The features that this program links, and the options that a job has chosen for them.
 *
 * A feature is a folder under orte/features/. It registers itself as the program starts, so the
 * core names none. hooks/hooks.h has the hooks through which the core calls it. */
#pragma once

#include "opal/util/codec.h"

/* What a job or an inquiry can turn on. */
typedef struct {
    const char *name;
    payload_type_t options; /* zero if it has none */
    bool for_daemons;       /* it goes from a submission into each of its jobs */
} feature_t;

/* Defines NAME_feature. The arguments that follow the name initialise it. */
#define FEATURE(id, ...)                                                                           \
    const feature_t id##_feature = {.name = #id, __VA_ARGS__};                                     \
    REGISTER(known_features, id, id##_feature)

/* Pairs of a feature's description or hooks, and its options or state. Zero is the empty list. */
typedef struct {
    struct feature_entry {
        const void *type;
        void *data;
    } * items;
    size_t count;
} features_t;

/* Returns the feature's options, which are zeroed unless it was on already. */
void *features_enable(features_t *features, const feature_t *feature);
/* Its options, or NULL if it is not on. */
void *features_find(const features_t *features, const feature_t *feature);
features_t features_copy(const features_t *features);
/* Copies only those that are for the daemons. */
features_t features_for_daemons(const features_t *features);
void features_clear(features_t *features);
void code_features(codec_t *codec, features_t *features);

/* Lists that are filled before main, in the order of the features' names. */
typedef struct registered {
    const char *name;
    const void *value;
    struct registered *next;
} registered_t;

extern registered_t *known_features;

void registration_add(registered_t **list, registered_t *entry);

#define REGISTER(list, id, object)                                                                 \
    __attribute__((constructor)) static void register_##object(void)                               \
    {                                                                                              \
        static registered_t entry = {.name = #id, .value = &(object)};                             \
        registration_add(&(list), &entry);                                                         \
    }
