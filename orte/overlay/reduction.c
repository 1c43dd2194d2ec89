/* Each open question has a reduction on each daemon, which awaits the daemon's own answer and one
 * from each child. take_part merges each party's answer at most once. Only the deadline timer
 * concludes a reduction, and the last answer sets that timer to zero, so the callback runs once,
 * from the loop. After a change of the tree the head asks under a new id, so a late answer finds no
 * reduction, and no host is counted twice. */
#include "orte/overlay/reduction.h"

#include "opal/util/containers.h"
#include "opal/util/idset.h"
#include "opal/util/text.h"

typedef struct reduction {
    reducer_t *reducer;
    const question_type_t *type;
    uint32_t id;
    void *answer;
    uint32_t *parties; /* this daemon and its children, rising */
    bool *is_heard;
    size_t party_count, awaited;
    watch_t *deadline;
    bytes_t *question; /* kept at the head, for asking again */
    double seconds;
    answer_fn *answered; /* set at the head; NULL once cancelled */
    void *context;
    struct reduction *prev, *next;
} reduction_t;

typedef struct {
    const question_type_t *type;
    responder_fn *respond;
    void *context;
} responder_t;

struct reducer {
    overlay_t *overlay;
    responder_t *responders;
    size_t responder_count;
    reduction_t *open;
    uint32_t last_id;
};

static void reduction_destroy(reduction_t *reduction)
{
    payload_destroy(&reduction->type->answer, reduction->answer);
    bytes_unref(reduction->question);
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
    if (reduction->answered) {
        reduction->answered(reduction->context, reduction->answer);
    } else if (overlay_self(overlay) != DAEMON_HEAD) {
        bytes_t *answer = payload_encode(&reduction->type->answer, reduction->answer);
        overlay_send(
            overlay, overlay_parent(overlay),
            &(message_t){.type = MSG_ANSWER, .request = reduction->id, .data = span_of(answer)});
        bytes_unref(answer);
    }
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

static reduction_t *begin(reducer_t *reducer, const question_type_t *type, uint32_t id,
                          double seconds)
{
    overlay_t *overlay = reducer->overlay;
    size_t count;
    uint32_t *children =
        neighbours_below(overlay_neighbours(overlay), overlay_self(overlay), &count);
    reduction_t *reduction = NEW(reduction_t);
    *reduction = (reduction_t){.reducer = reducer,
                               .type = type,
                               .id = id,
                               .answer = xcalloc(1, type->answer.size),
                               .seconds = seconds,
                               .parties = xrealloc(children, (count + 1) * sizeof *children),
                               .is_heard = NEW_ARRAY(bool, count + 1),
                               .deadline = watch_timer(overlay_loop(overlay), conclude, reduction)};
    reduction->parties[count] = overlay_self(overlay);
    reduction->awaited = reduction->party_count = ids_sort_unique(reduction->parties, count + 1);
    if (seconds > 0)
        timer_set(reduction->deadline, own_patience(overlay, seconds));
    DL_APPEND(reducer->open, reduction);
    return reduction;
}

static void take_part(reduction_t *reduction, uint32_t daemon, void *answer)
{
    const uint32_t *party = ids_find(reduction->parties, reduction->party_count, daemon);
    if (!party || reduction->is_heard[party - reduction->parties])
        return;
    reduction->is_heard[party - reduction->parties] = true;
    if (answer && reduction->type->merge)
        reduction->type->merge(reduction->answer, answer);
    if (--reduction->awaited == 0)
        timer_set(reduction->deadline, 0);
}

static reduction_t *find(const reducer_t *reducer, uint32_t id)
{
    reduction_t *reduction;
    DL_SEARCH_SCALAR(reducer->open, reduction, id, id);
    return reduction;
}

/* Takes the encoded question. */
static void ask(reducer_t *reducer, const question_type_t *type, bytes_t *question, double seconds,
                answer_fn *answered, void *context)
{
    reduction_t *reduction = begin(reducer, type, ++reducer->last_id, seconds);
    reduction->question = question;
    reduction->answered = answered;
    reduction->context = context;
    overlay_send(
        reducer->overlay, DAEMON_ALL,
        &(message_t){
            .type = MSG_ASK,
            .request = reduction->id,
            .question = {.name = type->name, .seconds = seconds, .payload = span_of(question)}});
}

void reducer_ask(reducer_t *reducer, const question_type_t *type, const void *question,
                 double seconds, answer_fn *answered, void *context)
{
    ask(reducer, type, payload_encode(&type->question, question), seconds, answered, context);
}

void reducer_cancel(reducer_t *reducer, const void *context)
{
    for (reduction_t *reduction = reducer->open; reduction; reduction = reduction->next)
        if (reduction->context == context)
            reduction->answered = NULL;
}

void reducer_respond(reducer_t *reducer, const question_type_t *type, responder_fn *respond,
                     void *context)
{
    *APPEND(reducer->responders, reducer->responder_count) =
        (responder_t){.type = type, .respond = respond, .context = context};
}

void reducer_answer(asking_t asking, void *answer)
{
    reduction_t *reduction = find(asking.reducer, asking.id);
    if (reduction)
        take_part(reduction, overlay_self(asking.reducer->overlay), answer);
    payload_clear(&asking.type->answer, answer);
}

/* Fails the launch and returns NULL if the payload is damaged or `type` is NULL. */
static void *decode(const reducer_t *reducer, const payload_type_t *type, span_t encoded,
                    const char *name)
{
    void *value =
        type ? payload_decode(type, encoded, overlay_fleet(reducer->overlay)->size) : NULL;
    if (!value) {
        problem_t problem;
        problem_set(&problem, STATUS_RUNTIME,
                    "the question \"%s\" is unknown or damaged, or an answer to it is", name);
        overlay_report_problem(reducer->overlay, 0, &problem);
    }
    return value;
}

static void on_ask(void *context, message_t *message)
{
    reducer_t *reducer = context;
    responder_t responder = {0};
    for (size_t i = 0; i < reducer->responder_count; i++)
        if (same_text(reducer->responders[i].type->name, message->question.name))
            responder = reducer->responders[i];
    const question_type_t *type = responder.type;
    void *question = decode(reducer, type ? &type->question : NULL, message->question.payload,
                            message->question.name);
    if (!type || !question)
        return;
    if (overlay_self(reducer->overlay) != DAEMON_HEAD)
        begin(reducer, type, message->request, message->question.seconds);
    responder.respond(responder.context,
                      (asking_t){.reducer = reducer,
                                 .type = type,
                                 .id = message->request,
                                 .seconds = message->question.seconds},
                      question);
    payload_destroy(&type->question, question);
}

static void on_answer(void *reducer, message_t *message)
{
    reduction_t *reduction = find(reducer, message->request);
    if (!reduction)
        return;
    void *answer = decode(reducer, &reduction->type->answer, message->data, reduction->type->name);
    take_part(reduction, message->source, answer);
    payload_destroy(&reduction->type->answer, answer);
}

static void on_tree_changed(void *context, message_t *message)
{
    reducer_t *reducer = context;
    reduction_t *stale = reducer->open, *old, *next;
    reducer->open = NULL;
    DL_FOREACH_SAFE (stale, old, next) {
        if (old->answered)
            ask(reducer, old->type, bytes_ref(old->question), old->seconds, old->answered,
                old->context);
        reduction_destroy(old);
    }
}

reducer_t *reducer_create(overlay_t *overlay)
{
    static const handler_t messages[] = {{MSG_ASK, on_ask},
                                         {MSG_ANSWER, on_answer},
                                         {MSG_LOST, on_tree_changed},
                                         {MSG_REROUTED, on_tree_changed},
                                         {0}};
    reducer_t *reducer = xmemdup(&(reducer_t){.overlay = overlay}, sizeof *reducer);
    overlay_listen(overlay, messages, reducer);
    return reducer;
}

void reducer_destroy(reducer_t *reducer)
{
    reduction_t *reduction, *next;
    DL_FOREACH_SAFE (reducer->open, reduction, next)
        reduction_destroy(reduction);
    free(reducer->responders);
    free(reducer);
}
