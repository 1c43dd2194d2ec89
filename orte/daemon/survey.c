/* Gathers the hosts' processors and GPUs up the tree, when the head needs them to place a job. */
#include "orte/daemon/state.h"

struct survey {
    survey_report_t report;
    bool begun;  /* at the head, a child's report can come before the request does */
    bool *heard; /* by child */
};

static void describe_own_host(daemon_t *daemon, detail_t detail, const strv_t *env,
                              survey_report_t *report)
{
    if (!daemon->topology || detail == DETAIL_GPUS) {
        topology_destroy(daemon->topology);
        daemon->topology = topology_of_this_host(detail == DETAIL_GPUS);
    }
    if (!daemon->topology)
        return;
    if (detail == DETAIL_GPUS) {
        gpus_clear(&daemon->gpus);
        daemon->gpus =
            gpus_find(env, daemon->fleet->hosts[daemon->self].gpus, daemon->topology->hwloc);
    }
    packer_t gpus = {0};
    gpus_pack(&gpus, &daemon->gpus);
    uint64_t signature = topology_signature(daemon->topology);
    if (!survey_report_has(report, signature))
        *APPEND(report->topologies, report->topology_count) =
            (surveyed_topology_t){signature, hardware_to_xml(daemon->topology->hwloc)};
    *APPEND(report->hosts, report->host_count) =
        (surveyed_host_t){daemon->self, signature, packer_finish(&gpus)};
}

static survey_t *current_survey(daemon_t *daemon)
{
    if (!daemon->survey) {
        daemon->survey = NEW(survey_t);
        daemon->survey->heard =
            NEW_ARRAY(bool, tree_child_count(daemon->fleet->tree, daemon->self));
    }
    return daemon->survey;
}

void survey_begin(daemon_t *daemon, unpacker_t *request)
{
    detail_t detail = unpack_below(request, DETAIL_GPUS + 1);
    bool head_counts = unpack_u8(request);
    strv_t overrides = unpack_strv(request), launch_host_env = unpack_strv(request);
    const strv_t *env = overrides.count > 0                            ? &overrides
                        : daemon->self == daemon->fleet->launch_daemon ? &launch_host_env
                                                                       : daemon->env;
    survey_t *survey = current_survey(daemon);
    survey->begun = true;
    if (daemon->self != DAEMON_HEAD || head_counts)
        describe_own_host(daemon, detail, env, &survey->report);
    strv_clear(&launch_host_env);
    strv_clear(&overrides);
    survey_review(daemon);
}

void survey_take_report(daemon_t *daemon, uint32_t child, unpacker_t *report)
{
    tree_t tree = daemon->fleet->tree;
    uint32_t index = child - tree_first_child(tree, daemon->self);
    if (index >= tree_child_count(tree, daemon->self))
        return;
    survey_t *survey = current_survey(daemon);
    survey_report_merge(report, &survey->report, tree.size);
    survey->heard[index] = true;
    survey_review(daemon);
}

void survey_review(daemon_t *daemon)
{
    tree_t tree = daemon->fleet->tree;
    survey_t *survey = daemon->survey;
    if (!survey || !survey->begun)
        return;
    for (uint32_t i = 0; i < tree_child_count(tree, daemon->self); i++)
        if (!survey->heard[i] &&
            router_link(daemon->router, tree_first_child(tree, daemon->self) + i))
            return;
    bool is_top = daemon->self == DAEMON_HEAD;
    packer_t message = message_begin(is_top ? MSG_SURVEYED : MSG_SURVEY_REPORT);
    survey_report_pack(&message, &survey->report);
    router_send(daemon->router, is_top ? DAEMON_HEAD : tree_parent(tree, daemon->self), &message);
    survey_report_clear(&survey->report);
    free(survey->heard);
    free(survey);
    daemon->survey = NULL;
}
