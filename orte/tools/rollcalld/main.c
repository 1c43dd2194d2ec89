/* rollcalld: finds its parent, is told about the launch, and becomes a daemon of it. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <unistd.h>

#include "opal/sys/files.h"
#include "opal/util/bounds.h"
#include "opal/util/log.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/daemon/daemon.h"
#include "orte/mca/plm/base/bootstrap.h"
#include "orte/net/dialer.h"
#include "orte/net/network.h"
#include "orte/platform/host.h"
#include "orte/pmi/server/process.h"
#include "orte/runtime/settings.h"
#include "orte/tools/rollcalld/bootstrap_input.h"
#include "orte/tools/rollcalld/inquiries.h"
#include "orte/tools/rollcalld/stdio_link.h"
#include "orte/tools/rollcalld/supervisor.h"

#define JOIN_DIAL_SECONDS 3.0
#define JOIN_PAUSE_SECONDS 0.2
#define JOIN_REMINDER_SECONDS 10.0

static const char usage[] =
    "usage: rollcalld --join HOST:PORT --secret-file FILE [--timeout SECONDS]\n"
    "Rollcall's daemon. mpirun starts it by itself, except on platforms that start their own\n"
    "containers: run this in each, and `mpirun --join N --secret-file FILE` on HOST.\n"
    "It keeps dialling until mpirun answers, or for SECONDS.\n";

typedef struct {
    loop_t *loop;
    secret_t secret;
    public_key_t parent_key;
    strv_t endpoints;
    uint32_t number; /* DAEMON_UNKNOWN for one that joins */
    double dial_seconds;
    bool has_agent; /* of its own */
    bool has_stdio; /* of its own, which can be the link */
    double began, timeout;
    bool reminded;
    watch_t *redial;
    link_t *link;
    int agent_input; /* -1 unless it has stdio, and TCP for its link */
    strv_t env;
    fleet_t fleet;
    daemon_t *daemon;
    client_listener_t *inquiries;
} startup_t;

static _Noreturn void quit(const problem_t *problem)
{
    platform_exit_process(problem_report(problem));
}

static void on_finished(void *context, int status)
{
    platform_exit_process(status);
}

static bool check_version(const char *version, problem_t *problem)
{
    return same_text(version, PACKAGE_VERSION) ||
           fail_with(problem, STATUS_RUNTIME,
                     "this is Rollcall " PACKAGE_VERSION
                     ", but mpirun is Rollcall %s; install the same version on every host",
                     version);
}

/* It reads only the components that it may need. */
static void adopt_settings(fleet_t *fleet, uint32_t self)
{
    problem_t problem;
    for (size_t i = 0; i < fleet->component_file_count; i++)
        if (!component_add_image(span_of(fleet->component_files[i]), &problem))
            quit(&problem);
    bool is_leaf = tree_child_count(tree_of(fleet), self) == 0;
    char *wanted =
        xasprintf("mca_@(dataplane_*|grpcomm_@(direct,%s)|plm_%s).so",
                  fleet->all_grpcomm ? fleet->all_grpcomm : "", is_leaf ? "" : fleet->plm);
    for (char *comma; (comma = strchr(wanted, ','));)
        *comma = '|';
    settings_adopt(&fleet->component_params, wanted);
    free(wanted);
    /* The value that has come is the head's own address. */
    const char *own_address = getenv("ROLLCALL_MCA_oob_tcp_advertise");
    replace_text(&fleet->params.oob_tcp_advertise, own_address ? own_address : "");
}

static char *list_parents_endpoints(const startup_t *self)
{
    strv_t endpoints = {0};
    strv_take(&endpoints, link_was_dialled(self->link)
                              ? network_endpoint_of_peer(link_fd(self->link))
                              : xstrdup("-"));
    for (size_t i = 0; i < self->endpoints.count; i++)
        if (!strv_contains(&endpoints, self->endpoints.items[i]))
            strv_add(&endpoints, self->endpoints.items[i]);
    char *list = strv_join(&endpoints, " ");
    strv_clear(&endpoints);
    return list;
}

static void on_welcome(void *context, message_t *message)
{
    startup_t *self = context;
    welcome_t *welcome = &message->welcome;
    fleet_t *fleet = &self->fleet;
    problem_t problem = {STATUS_RUNTIME, "the welcome from mpirun is damaged"};
    if (message->type != MSG_WELCOME || !check_version(welcome->version, &problem) ||
        welcome->daemon == DAEMON_HEAD || !fleet_decode_hosts(&welcome->fleet, welcome->hosts))
        quit(&problem);
    *fleet = welcome->fleet;
    welcome->fleet = (fleet_t){0};
    fleet->secret = self->secret;
    adopt_settings(fleet, welcome->daemon);
    log_set_verbose(fleet->verbose);
    strv_take(&fleet->ancestors, list_parents_endpoints(self));
    platform_t *platform = platform_create(self->loop, fleet, welcome->daemon, &self->env);
    platform_watch_agent(platform, self->agent_input);
    self->daemon = daemon_create(platform, fleet, welcome->daemon, self->link,
                                 &(daemon_handlers_t){.finished = on_finished});
    self->inquiries = inquiries_listen(self->daemon);
}

static void on_unwelcome(void *context, const char *why)
{
    problem_t problem;
    problem_set(&problem, STATUS_RUNTIME, "the launch ended before this daemon was part of it: %s",
                why);
    quit(&problem);
}

static void await_welcome(startup_t *self, link_t *link)
{
    static const link_handlers_t handlers = {.message = on_welcome, .closed = on_unwelcome};
    self->link = link;
    link_listen(link, MAX_FRAME_BYTES, &handlers, self);
}

/* Whatever a library prints from now on must not be taken for frames. */
static void release_stdio(void)
{
    int null = open("/dev/null", O_RDONLY);
    dup2(null, STDIN_FILENO);
    fd_close(&null);
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static bool should_redial(startup_t *self, const problem_t *problem)
{
    double waited = loop_now(self->loop) - self->began;
    if (self->number != DAEMON_UNKNOWN || problem->status == STATUS_REFUSED ||
        (self->timeout > 0 && waited >= self->timeout))
        return false;
    if (waited >= JOIN_REMINDER_SECONDS && !self->reminded)
        log_notice("still waiting for mpirun at %s", problem->text);
    self->reminded = waited >= JOIN_REMINDER_SECONDS;
    return true;
}

static void on_dialed(void *context, const dial_result_t *result)
{
    startup_t *self = context;
    const problem_t *problem = &result->problem;
    int input = self->has_stdio ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : -1;
    if (result->link) {
        self->agent_input = input;
        await_welcome(self, result->link);
        release_stdio();
    } else if (self->has_stdio) {
        await_welcome(self,
                      stdio_link_open(self->loop, input, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0),
                                      self->parent_key));
        release_stdio();
    } else if (should_redial(self, problem)) {
        timer_set(self->redial, JOIN_PAUSE_SECONDS);
    } else {
        problem_t explained;
        problem_set(&explained, problem->status, "%s cannot join the job at %s",
                    network_host_name(), problem->text);
        quit(&explained);
    }
}

static void dial_parent(void *context)
{
    startup_t *self = context;
    dial(self->loop,
         &(dial_options_t){.endpoints = &self->endpoints,
                           .secret = &self->secret,
                           .daemon = self->number,
                           .seconds = self->dial_seconds},
         on_dialed, self);
}

/* The number stays unknown if the bootstrap message is for others. */
static bool take_bootstrap(startup_t *self, bytes_t *frame, problem_t *problem)
{
    message_t message;
    bootstrap_t *bootstrap = &message.bootstrap;
    bool ok =
        (message_decode(span_of(frame), (span_t){0}, 0, &message) && message.type == MSG_BOOTSTRAP)
            ? check_version(bootstrap->version, problem)
            : fail_with(problem, STATUS_RUNTIME, "the bootstrap message on stdin is damaged");
    if (ok && *bootstrap->running.text)
        _exit(stdio_link_lend(&message));
    if (ok && (self->number = bootstrap_own_number(bootstrap)) != DAEMON_UNKNOWN) {
        self->secret = bootstrap->secret;
        self->parent_key = bootstrap->parent_key;
        strv_extend(&self->endpoints, bootstrap->endpoints.items);
        self->dial_seconds = bootstrap->dial_seconds;
        self->has_agent = self->has_stdio = !*bootstrap->node_variable;
    }
    message_release(&message);
    return ok;
}

static bool read_bootstrap(startup_t *self, problem_t *problem)
{
    bool ok = !isatty(STDIN_FILENO) ||
              refuse(problem, "mpirun starts this program by itself; see --help");
    for (bool is_first = true; ok && self->number == DAEMON_UNKNOWN; is_first = false) {
        bytes_t *frame = bootstrap_input_read(is_first);
        ok = frame ? take_bootstrap(self, frame, problem)
                   : fail_with(
                         problem, STATUS_RUNTIME,
                         "no bootstrap message came on stdin; the launch agent must pass its stdin "
                         "on (no ssh -n; kubectl exec needs -i)");
        bytes_unref(frame);
    }
    return ok;
}

static bool read_bootstrap_file(startup_t *self, const char *path, problem_t *problem)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bytes_t *frame = fd >= 0 ? frame_read(fd) : NULL;
    bool ok =
        frame ? take_bootstrap(self, frame, problem)
              : fail_with(
                    problem, STATUS_RUNTIME,
                    "cannot read %s: %s; set plm_invitation_dir to a folder that all hosts share",
                    path, fd < 0 ? strerror(errno) : "it is cut short");
    self->has_stdio = false;
    bytes_unref(frame);
    fd_close(&fd);
    return ok;
}

static bool prepare_to_join(startup_t *self, const char *endpoint, const char *secret_file,
                            problem_t *problem)
{
    char *host = NULL;
    uint16_t port = 0;
    if (!endpoint || !secret_file)
        return refuse(problem, "--join and --secret-file go together");
    endpoint_parse(endpoint, &host, &port);
    free(host);
    if (port == 0)
        return refuse(problem, "--join needs HOST:PORT, not \"%s\"", endpoint);
    self->dial_seconds = JOIN_DIAL_SECONDS;
    strv_add(&self->endpoints, endpoint);
    return secret_read_file(secret_file, &self->secret, problem);
}

static bool read_arguments(startup_t *self, int argc, char **argv, problem_t *problem)
{
    static const struct option known[] = {{"join", required_argument, NULL, 'j'},
                                          {"secret-file", required_argument, NULL, 's'},
                                          {"timeout", required_argument, NULL, 't'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'V'},
                                          {BOOTSTRAP_OPTION, required_argument, NULL, 'i'},
                                          {0}};
    const char *endpoint = NULL, *secret_file = NULL, *bootstrap_file = NULL;
    for (int letter; (letter = getopt_long(argc, argv, "hV", known, NULL)) != -1;) {
        if (letter == 'h' || letter == 'V')
            exit(fputs(letter == 'h' ? usage : "rollcalld (Rollcall) " PACKAGE_VERSION "\n",
                       stdout) < 0);
        if (letter == '?' || (letter == 't' && !parse_seconds(optarg, &self->timeout)))
            return refuse(problem, "%ssee --help",
                          letter == 't' ? "--timeout needs a number of seconds; " : "");
        endpoint = letter == 'j' ? optarg : endpoint;
        bootstrap_file = letter == 'i' ? optarg : bootstrap_file;
        secret_file = letter == 's' ? optarg : secret_file;
    }
    if (optind < argc)
        return refuse(problem, "unexpected argument \"%s\"; see --help", argv[optind]);
    if (bootstrap_file)
        return read_bootstrap_file(self, bootstrap_file, problem);
    return endpoint || secret_file ? prepare_to_join(self, endpoint, secret_file, problem)
                                   : read_bootstrap(self, problem);
}

int main(int argc, char **argv)
{
    static startup_t self = {.number = DAEMON_UNKNOWN, .agent_input = -1};
    problem_t problem = {STATUS_RUNTIME, "libsodium cannot start"};
    log_set_program("rollcalld");
    platform_block_signals();
    occupy_standard_descriptors();
    bool is_server = argc == 2 && same_text(argv[1], SERVER_OPTION);
    if (sodium_init() < 0 || (!is_server && !read_arguments(&self, argc, argv, &problem)))
        return problem_report(&problem);
    if (self.has_agent)
        supervisor_start();
    self.env = platform_prepare_process();
    self.loop = loop_create();
    if (is_server)
        platform_exit_process(server_process_run(self.loop));
    self.began = loop_now(self.loop);
    self.redial = watch_timer(self.loop, dial_parent, &self);
    dial_parent(&self);
    loop_run(self.loop);
    return STATUS_RUNTIME;
}
