#include "orte/head/roll.h"

#define ANSWER_SECONDS 2.0
#define STACK_SECONDS 25.0

static void close_roll(void *context)
{
    roll_t *roll = context;
    DL_DELETE(roll->head->rolls, roll);
    roll->callback(roll->head, roll, roll->context);
    for (uint32_t daemon = 0; daemon < roll->head->fleet.tree.size; daemon++)
        roll_answer_clear(&roll->answers[daemon]);
    watch_destroy(roll->deadline);
    free(roll->answers);
    free(roll->awaited);
    free(roll);
}

void roll_call(head_t *head, uint32_t stacks_of, roll_fn *callback, void *context)
{
    uint32_t size = head->fleet.tree.size;
    roll_t *roll = NEW(roll_t);
    *roll = (roll_t){.head = head,
                     .ticket = ++head->last_roll,
                     .answers = NEW_ARRAY(roll_answer_t, size),
                     .awaited = NEW_ARRAY(bool, size),
                     .deadline = watch_timer(close_roll, roll),
                     .callback = callback,
                     .context = context};
    for (uint32_t daemon = 0; daemon < size; daemon++)
        roll->awaited_count += roll->awaited[daemon] = head->hosts[daemon].state == HOST_UP;
    DL_APPEND(head->rolls, roll);
    timer_set(roll->deadline, stacks_of ? STACK_SECONDS : ANSWER_SECONDS);
    packer_t message = message_begin(MSG_ROLL_CALL);
    pack_u32(&message, roll->ticket);
    pack_u32(&message, stacks_of);
    router_send(head->router, DAEMON_ALL, &message);
}

static void tick_off(roll_t *roll, uint32_t daemon)
{
    roll->awaited_count -= roll->awaited[daemon];
    roll->awaited[daemon] = false;
    if (roll->awaited_count == 0)
        timer_set(roll->deadline, 0);
}

void rolls_take_answer(head_t *head, uint32_t daemon, unpacker_t *in)
{
    uint32_t ticket = unpack_u32(in);
    roll_t *roll;
    DL_SEARCH_SCALAR(head->rolls, roll, ticket, ticket);
    if (!roll || !roll->awaited[daemon])
        return;
    roll_answer_unpack(in, &roll->answers[daemon], head->fleet.tree.size);
    tick_off(roll, daemon);
}

void rolls_excuse(head_t *head, uint32_t daemon)
{
    for (roll_t *roll = head->rolls; roll; roll = roll->next)
        tick_off(roll, daemon);
}
