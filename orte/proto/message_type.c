#include "orte/proto/message_type.h"

#include <stdio.h>

#include "opal/util/containers.h"

/* Three bytes hold a type's number. The top bit keeps hashes apart from the fixed numbers. */
enum { MOST_TYPES = 256, HASHED = 1 << 23 };

static struct {
    uint32_t numbers[MOST_TYPES];
    message_type_t rows[MOST_TYPES];
    size_t count;
} types;

message_type_t message_type_numbered(uint32_t number)
{
    for (size_t i = 0; i < types.count; i++)
        if (types.numbers[i] == number)
            return types.rows[i];
    return NULL;
}

message_type_t message_type_at(size_t index)
{
    return index < types.count ? types.rows[index] : NULL;
}

/* A number that comes from the name is the same in every program, whichever features that links. */
void message_type_register(message_row_t *row)
{
    unsigned hash;
    HASH_FNV(row->name, strlen(row->name), hash);
    row->number = row->is_fixed ? row->number : HASHED | hash % HASHED;
    if (types.count == MOST_TYPES || message_type_numbered(row->number)) {
        fprintf(stderr, "%s has the number of another message type, or is one too many\n",
                row->name);
        abort();
    }
    types.numbers[types.count] = row->number;
    types.rows[types.count++] = row;
}
