/* Each rank has a queue of lines, and only the first line of a queue is ever printed, so no choice
 * made here can break a rank's order. Printing a text takes it from every queue that starts with
 * it. A rank that holds the text further back is `blocked`, and its earlier lines are printed first
 * so that it can take part. Ranks that write the same lines in different orders block each other in
 * a circle; a text is then printed more than once. */
#include "orte/iof/fold.h"

#include <math.h>

#include "opal/util/bounds.h"
#include "opal/util/containers.h"

/* A longer chain of blocked ranks counts as a circle, which keeps the work for each line constant.
 */
enum { LONGEST_CHAIN = 16 };

/* Lines are folded only within one stream of one job. */
typedef struct {
    uint32_t job_number, stream;
} channel_t;

/* Shared by all held lines that are equal. */
typedef struct {
    struct share *ready, *blocked; /* by whether the rank's queue starts with this text */
    uint32_t rank_count;
    size_t size;
    UT_hash_handle hh;
    channel_t channel; /* this and the bytes are the key */
    uint8_t bytes[];
} text_t;

typedef struct {
    channel_t channel;
    uint32_t rank;
} queue_key_t;

typedef struct {
    queue_key_t key;
    struct line *lines;
    UT_hash_handle hh;
} queue_t;

typedef struct {
    text_t *text;
    queue_t *queue;
} share_key_t;

/* One rank's lines with one text. */
typedef struct share {
    share_key_t key;
    uint32_t line_count;
    bool is_ready;
    struct share *prev, *next;
    UT_hash_handle hh;
} share_t;

typedef struct line {
    share_t *share;
    double due;
    struct line *prev, *next;   /* in the rank's queue */
    struct line *older, *newer; /* among all lines */
} line_t;

struct fold {
    fold_settings_t settings;
    text_t *texts;
    queue_t *queues;
    share_t *shares;
    line_t *oldest;
    size_t held_bytes;
};

static void *allocate(fold_t *fold, size_t size)
{
    fold->held_bytes += size;
    return xcalloc(1, size);
}

static void release(fold_t *fold, void *object, size_t size)
{
    fold->held_bytes -= size;
    free(object);
}

static span_t bytes_of(const text_t *text)
{
    return (span_t){.data = text->bytes, .size = text->size};
}

/* The text is `start` followed by `rest`. */
static text_t *find_or_add_text(fold_t *fold, channel_t channel, span_t start, span_t rest)
{
    size_t size = start.size + rest.size;
    text_t *text = allocate(fold, sizeof *text + size), *known;
    text->channel = channel;
    text->size = size;
    if (start.size > 0)
        memcpy(text->bytes, start.data, start.size);
    memcpy(text->bytes + start.size, rest.data, rest.size);
    HASH_FIND(hh, fold->texts, &text->channel, sizeof channel + size, known);
    if (known) {
        release(fold, text, sizeof *text + size);
        return known;
    }
    HASH_ADD(hh, fold->texts, channel, sizeof channel + size, text);
    return text;
}

static queue_t *find_or_add_queue(fold_t *fold, const queue_key_t *key)
{
    queue_t *queue;
    HASH_FIND(hh, fold->queues, key, sizeof *key, queue);
    if (!queue) {
        queue = allocate(fold, sizeof *queue);
        queue->key = *key;
        HASH_ADD(hh, fold->queues, key, sizeof queue->key, queue);
    }
    return queue;
}

static share_t *find_or_add_share(fold_t *fold, const share_key_t *key)
{
    share_t *share;
    HASH_FIND(hh, fold->shares, key, sizeof *key, share);
    if (!share) {
        share = allocate(fold, sizeof *share);
        share->key = *key;
        HASH_ADD(hh, fold->shares, key, sizeof share->key, share);
        DL_APPEND(key->text->blocked, share);
        key->text->rank_count++;
    }
    return share;
}

static share_t **list_of(const share_t *share)
{
    return share->is_ready ? &share->key.text->ready : &share->key.text->blocked;
}

static void set_ready(share_t *share, bool is_ready)
{
    if (share->is_ready == is_ready)
        return;
    DL_DELETE(*list_of(share), share);
    share->is_ready = is_ready;
    DL_APPEND(*list_of(share), share);
}

/* For a line that is gone, or has a new text. The share and its text go with their last line. */
static void leave_share(fold_t *fold, share_t *share)
{
    text_t *text = share->key.text;
    if (--share->line_count > 0)
        return;
    DL_DELETE(*list_of(share), share);
    HASH_DEL(fold->shares, share);
    release(fold, share, sizeof *share);
    if (--text->rank_count == 0) {
        HASH_DEL(fold->texts, text);
        release(fold, text, sizeof *text + text->size);
    }
}

static void remove_first_line(fold_t *fold, queue_t *queue)
{
    line_t *line = queue->lines;
    DL_DELETE(queue->lines, line);
    DL_DELETE2(fold->oldest, line, older, newer);
    set_ready(line->share, false);
    leave_share(fold, line->share);
    release(fold, line, sizeof *line);
    if (queue->lines) {
        set_ready(queue->lines->share, true);
    } else {
        HASH_DEL(fold->queues, queue);
        release(fold, queue, sizeof *queue);
    }
}

/* A rank whose next line is the same text again goes to the end of the ready list, and so is not
 * among the first `count`. */
static void print_text(fold_t *fold, text_t *text)
{
    folded_line_t line = {.job_number = text->channel.job_number,
                          .stream = text->channel.stream,
                          .text = bytes_of(text)};
    for (const share_t *share = text->ready; share; share = share->next)
        idset_add(&line.ranks, share->key.queue->key.rank);
    size_t count = line.ranks.count;
    idset_sort(&line.ranks);
    fold->settings.print(fold->settings.context, &line);
    idset_clear(&line.ranks);
    for (size_t i = 0; i < count; i++)
        remove_first_line(fold, text->ready->key.queue);
}

static text_t *blocker_of(const text_t *text)
{
    return text->blocked->key.queue->lines->share->key.text;
}

/* What to print next, so that `wanted` can be printed for as many ranks as possible. */
static text_t *choose_next(text_t *wanted)
{
    text_t *text = wanted;
    for (unsigned i = 0; i < LONGEST_CHAIN && text->blocked; i++)
        text = blocker_of(text);
    return !text->blocked ? text : wanted->ready ? wanted : blocker_of(wanted);
}

static void print_towards_oldest(fold_t *fold)
{
    print_text(fold, choose_next(fold->oldest->share->key.text));
}

/* Also prints the lines that the text's ranks wrote before it. */
static void print_up_to(fold_t *fold, text_t *wanted)
{
    for (text_t *next; (next = choose_next(wanted)) != wanted;)
        print_text(fold, next);
    print_text(fold, wanted);
}

/* The rank's last line, if more of that line is to come and there is room for it. */
static line_t *find_unfinished(const queue_t *queue)
{
    line_t *last = queue->lines ? queue->lines->prev : NULL;
    const text_t *text = last ? last->share->key.text : NULL;
    return text && text->bytes[text->size - 1] != '\n' && text->size <= MAX_LINE_BYTES ? last
                                                                                       : NULL;
}

/* Adds a line or a part of one, and returns the text that the rank's last line then has. */
static text_t *hold(fold_t *fold, const queue_key_t *writer, span_t part, double now)
{
    queue_t *queue = find_or_add_queue(fold, writer);
    line_t *line = find_unfinished(queue);
    share_t *start = line ? line->share : NULL;
    text_t *text = find_or_add_text(fold, writer->channel,
                                    start ? bytes_of(start->key.text) : (span_t){0}, part);
    if (line) {
        leave_share(fold, start);
    } else {
        line = allocate(fold, sizeof *line);
        line->due = now + fold->settings.delay;
        DL_APPEND(queue->lines, line);
        DL_APPEND2(fold->oldest, line, older, newer);
    }
    line->share = find_or_add_share(fold, &(share_key_t){.text = text, .queue = queue});
    line->share->line_count++;
    set_ready(queue->lines->share, true);
    return text;
}

void fold_add(fold_t *fold, const origin_t *origin, span_t output, double now)
{
    queue_key_t writer = {.channel = {.job_number = origin->job_number, .stream = origin->stream},
                          .rank = origin->rank};
    for (unpacker_t in = {.rest = output}; in.rest.size > 0;) {
        text_t *text = hold(fold, &writer, unpack_line(&in), now);
        if (text->rank_count >= origin->shown_ranks)
            print_up_to(fold, text);
        while (fold->held_bytes > fold->settings.most_bytes)
            print_towards_oldest(fold);
    }
}

double fold_print_due(fold_t *fold, double now)
{
    while (fold->oldest && fold->oldest->due <= now)
        print_towards_oldest(fold);
    return fold->oldest ? fold->oldest->due : INFINITY;
}

size_t fold_held_bytes(const fold_t *fold)
{
    return fold->held_bytes;
}

fold_t *fold_create(const fold_settings_t *settings)
{
    return xmemdup(&(fold_t){.settings = *settings}, sizeof(fold_t));
}

void fold_destroy(fold_t *fold)
{
    while (fold->queues)
        remove_first_line(fold, fold->queues);
    free(fold);
}
