#include "orte/iof/repeats.h"

#include "opal/util/containers.h"
#include "opal/util/text.h"
#include "orte/libraries/help_messages.h"

#define REPORT_SECONDS 2.0

/* Past this many different messages the oldest is forgotten, and so would be shown again. */
enum { MOST_MESSAGES = 256 };

typedef struct {
    char *key; /* with the job's id, so that a restart shows its messages again */
    phrase_t title;
    uint32_t first_rank;
    idset_t repeaters; /* since the last report */
    UT_hash_handle hh;
} help_message_t;

struct repeats {
    help_message_t *messages; /* the oldest first */
    watch_t *reporter;
    bool has_named_setting;
    repeats_report_fn *report;
    void *context;
};

static void report_message(repeats_t *repeats, help_message_t *message)
{
    idset_sort(&message->repeaters);
    size_t count = message->repeaters.count;
    if (count == 0)
        return;
    phrase_t ranks = phrase_take(ids_compress(message->repeaters.items, count));
    char *line = xasprintf(
        "%zu more rank%s (%s) printed the message \"%s ...\"%s", count, plural(count), ranks.text,
        message->title.text,
        repeats->has_named_setting ? "" : "; to see every copy, pass --mca iof_help_aggregate 0");
    repeats->has_named_setting = true;
    idset_clear(&message->repeaters);
    repeats->report(repeats->context, line);
    free(line);
}

void repeats_flush(repeats_t *repeats)
{
    for (help_message_t *message = repeats->messages; message; message = message->hh.next)
        report_message(repeats, message);
}

static void on_reporter(void *repeats)
{
    repeats_flush(repeats);
}

static void message_destroy(help_message_t *message)
{
    idset_clear(&message->repeaters);
    free(message->key);
    free(message);
}

/* Takes the key. */
static void remember(repeats_t *repeats, char *key, uint32_t rank, span_t text)
{
    help_message_t *oldest = repeats->messages, *message = NEW(help_message_t);
    *message = (help_message_t){.key = key, .title = help_message_title(text), .first_rank = rank};
    HASH_ADD_KEYPTR(hh, repeats->messages, key, strlen(key), message);
    if (oldest && HASH_COUNT(repeats->messages) > MOST_MESSAGES) {
        report_message(repeats, oldest);
        HASH_DEL(repeats->messages, oldest);
        message_destroy(oldest);
    }
}

/* True if another rank has printed it first. */
static bool note_message(repeats_t *repeats, uint32_t job, const origin_t *origin, span_t text)
{
    uint32_t rank = origin->rank;
    char *common = help_message_key(text, origin->host, rank),
         *key = xasprintf("%u %s", job, common);
    free(common);
    help_message_t *message;
    HASH_FIND_STR(repeats->messages, key, message);
    if (!message) {
        remember(repeats, key, rank, text);
        return false;
    }
    free(key);
    if (message->first_rank == rank)
        return false;
    idset_add(&message->repeaters, rank);
    if (!timer_is_set(repeats->reporter))
        timer_set(repeats->reporter, REPORT_SECONDS);
    return true;
}

bytes_t *repeats_remove(repeats_t *repeats, uint32_t job, const origin_t *origin, span_t output)
{
    packer_t kept = {0};
    const uint8_t *uncopied = output.data, *end = output.data + output.size;
    for (span_t rest = output, text; (text = help_message_find(rest)).size > 0;) {
        rest.data = text.data + text.size;
        rest.size = (size_t) (end - rest.data);
        if (note_message(repeats, job, origin, text)) {
            pack_raw(&kept, uncopied, (size_t) (text.data - uncopied));
            uncopied = rest.data;
        }
    }
    if (uncopied == output.data)
        return NULL;
    pack_raw(&kept, uncopied, (size_t) (end - uncopied));
    return packer_finish(&kept);
}

repeats_t *repeats_create(loop_t *loop, repeats_report_fn *report, void *context)
{
    repeats_t *repeats = NEW(repeats_t);
    *repeats = (repeats_t){
        .reporter = watch_timer(loop, on_reporter, repeats), .report = report, .context = context};
    return repeats;
}

void repeats_destroy(repeats_t *repeats)
{
    HASH_DESTROY(repeats->messages, message_destroy);
    watch_destroy(repeats->reporter);
    free(repeats);
}
