#include "orte/features/torch/torch.h"

FEATURE(torch, .options = {0})

static void code_port(codec_t *codec, free_port_t *port)
{
    code_host(codec, &port->daemon);
    code_below(codec, &port->port, UINT16_MAX + 1);
}

static void code_ports(codec_t *codec, void *value)
{
    free_ports_t *ports = value;
    CODE_ARRAY(codec, ports->items, ports->count, code_port);
}

static void merge(void *whole, void *part)
{
    free_ports_t *to = whole, *from = part;
    MOVE_ALL(to->items, to->count, from->items, from->count);
}

const question_type_t port_question = {
    .name = "free port", .answer = PAYLOAD(free_ports_t, code_ports), .merge = merge};
