/* The question about the hosts' processors and GPUs. */
#pragma once

#include "orte/hardware/topology.h"
#include "orte/proto/question.h"

typedef struct {
    detail_t detail;
    strv_t gpu_overrides; /* GPU lists that hold for every host */
    strv_t launch_host_env;
} survey_t;

/* Each distinct topology travels once. */
typedef struct {
    uint64_t signature;
    char *xml;
} surveyed_topology_t;

typedef struct {
    uint32_t daemon;
    uint64_t signature;
    bytes_t *gpus; /* as gpus_pack makes them */
} surveyed_host_t;

typedef struct {
    surveyed_topology_t *topologies;
    size_t topology_count;
    surveyed_host_t *hosts;
    size_t host_count;
} survey_answer_t;

extern const question_type_t survey_question;
