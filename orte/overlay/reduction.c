#include "orte/overlay/reduction.h"

#include "opal/util/containers.h"
#include "opal/util/numbers.h"

typedef struct reduction {
    reducer_t *reducer;
    uint32_t id;
    answer_t answer;
    uint32_t *parties; /* this daemon and its children, rising */
    bool *is_heard;
    size_t party_count, awaited;
    watch_t *deadline;
    frame_t asking;      /* at the head: its MSG_ASK */
    answer_fn *answered; /* at the head, unless it was cancelled */
    void *context;
    struct reduction *prev, *next;
} reduction_t;

struct reducer {
    overlay_t *overlay;
    question_fn *asked;
    void *context;
    reduction_t *open;
    uint32_t last_id;
};

static void reduction_destroy(reduction_t *reduction)
{
    answer_clear(&reduction->answer);
    frame_unref(reduction->asking);
    watch_destroy(reduction->deadline);
    free(reduction->parties);
    free(reduction->is_heard);
    free(reduction);
}

static void conclude(void *context)
{
    reduction_t *reduction = context;
    overlay_t *overlay = reduction->reducer->overlay;
    DL_DELETE(reduction->reducer->open, reduction);
    if (reduction->answered)
        reduction->answered(reduction->context, &reduction->answer);
    else if (overlay_self(overlay) != DAEMON_HEAD)
        overlay_send(
            overlay, overlay_parent(overlay),
            &(message_t){MSG_ANSWER, .request = reduction->id, .answer = reduction->answer});
    reduction_destroy(reduction);
}

/* A daemon gives up before its parent does, so that one slow host hides no other. */
static double own_patience(const overlay_t *overlay, double seconds)
{
    tree_t tree = tree_of(overlay_fleet(overlay));
    double depth = tree_depth(tree, overlay_self(overlay)),
           height = tree_depth(tree, tree.size - 1);
    double margin = MAX(seconds / 5, MIN(seconds / 2, 1)); /* for reading the question late */
    return seconds - margin * depth / (height + 1);
}

static reduction_t *begin(reducer_t *reducer, uint32_t id, const question_t *question)
{
    overlay_t *overlay = reducer->overlay;
    size_t count;
    uint32_t *children =
        neighbours_below(overlay_neighbours(overlay), overlay_self(overlay), &count);
    reduction_t *reduction = NEW(reduction_t);
    *reduction =
        (reduction_t){reducer, id, .parties = xrealloc(children, (count + 1) * sizeof *children),
                      .is_heard = NEW_ARRAY(bool, count + 1),
                      .deadline = watch_timer(overlay_loop(overlay), conclude, reduction)};
    reduction->parties[count] = overlay_self(overlay);
    reduction->awaited = reduction->party_count =
        numbers_sort_unique(reduction->parties, count + 1);
    if (question->seconds > 0)
        timer_set(reduction->deadline, own_patience(overlay, question->seconds));
    DL_APPEND(reducer->open, reduction);
    return reduction;
}

static void take_part(reduction_t *reduction, uint32_t daemon, answer_t *answer)
{
    const uint32_t *party =
        reduction ? numbers_find(reduction->parties, reduction->party_count, daemon) : NULL;
    if (!party || reduction->is_heard[party - reduction->parties]) {
        answer_clear(answer);
        return;
    }
    reduction->is_heard[party - reduction->parties] = true;
    answer_merge(&reduction->answer, answer);
    if (--reduction->awaited == 0)
        timer_set(reduction->deadline, 0);
}

static reduction_t *find(const reducer_t *reducer, uint32_t id)
{
    reduction_t *reduction;
    DL_SEARCH_SCALAR(reducer->open, reduction, id, id);
    return reduction;
}

void reducer_ask(reducer_t *reducer, const question_t *question, answer_fn *answered, void *context)
{
    reduction_t *reduction = begin(reducer, ++reducer->last_id, question);
    reduction->answered = answered;
    reduction->context = context;
    message_t asking = {MSG_ASK, .request = reduction->id, .question = *question};
    reduction->asking = message_encode(&asking);
    overlay_send(reducer->overlay, DAEMON_ALL, &asking);
}

void reducer_cancel(reducer_t *reducer, const void *context)
{
    for (reduction_t *reduction = reducer->open; reduction; reduction = reduction->next)
        if (reduction->context == context)
            reduction->answered = NULL;
}

void reducer_contribute(reducer_t *reducer, uint32_t id, answer_t *answer)
{
    take_part(find(reducer, id), overlay_self(reducer->overlay), answer);
}

void reducer_handle(reducer_t *reducer, message_t *message)
{
    if (message->type == MSG_ANSWER) {
        take_part(find(reducer, message->request), message->source, &message->answer);
        return;
    }
    if (overlay_self(reducer->overlay) != DAEMON_HEAD)
        begin(reducer, message->request, &message->question);
    reducer->asked(reducer->context, message->request, &message->question);
}

static void ask_again(const reduction_t *reduction)
{
    message_t asking;
    message_decode(span_of(reduction->asking.head), reduction->asking.tail, 0, &asking);
    reducer_ask(reduction->reducer, &asking.question, reduction->answered, reduction->context);
    message_release(&asking);
}

void reducer_restart(reducer_t *reducer)
{
    reduction_t *stale = reducer->open, *reduction, *next;
    reducer->open = NULL;
    DL_FOREACH_SAFE (stale, reduction, next) {
        if (reduction->answered)
            ask_again(reduction);
        reduction_destroy(reduction);
    }
}

reducer_t *reducer_create(overlay_t *overlay, question_fn *asked, void *context)
{
    return xmemdup(&(reducer_t){.overlay = overlay, .asked = asked, .context = context},
                   sizeof(reducer_t));
}

void reducer_destroy(reducer_t *reducer)
{
    reduction_t *reduction, *next;
    DL_FOREACH_SAFE (reducer->open, reduction, next)
        reduction_destroy(reduction);
    free(reducer);
}
