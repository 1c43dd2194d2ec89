/* rollcalld: finds its parent, is told about the launch, and becomes a daemon of it. */
#include <fcntl.h>
#include <getopt.h>
#include <unistd.h>

#include "opal/util/bounds.h"
#include "opal/util/files.h"
#include "opal/util/log.h"
#include "opal/util/loop.h"
#include "opal/util/text.h"
#include "orte/daemon/daemon.h"
#include "orte/mca/plm/base/invitation.h"
#include "orte/odls/signals.h"
#include "orte/oob/dialer.h"
#include "orte/oob/network.h"
#include "orte/pmi/annex/annex.h"
#include "orte/runtime/settings.h"

#define JOIN_DIAL_SECONDS 3.0
#define JOIN_PAUSE_SECONDS 0.2
#define JOIN_REMINDER_SECONDS 10.0

static const char usage[] =
    "usage: rollcalld --join HOST:PORT --secret-file FILE [--timeout SECONDS]\n"
    "Rollcall's daemon. mpirun starts it by itself, except on platforms that start their own\n"
    "containers: run this in each, and `mpirun --join N --secret-file FILE` on HOST.\n"
    "It keeps dialling until mpirun answers, or for SECONDS.\n";

typedef struct {
    invitation_t invitation;
    bool joins;
    double began, timeout;
    bool reminded;
    watch_t *redial;
    link_t *link;
    strv_t env;
    fleet_t fleet;
    daemon_t *daemon;
} newcomer_t;

static _Noreturn void quit(const problem_t *problem)
{
    daemon_exit_process(problem_report(problem));
}

static void on_finished(void *context, int status)
{
    daemon_exit_process(status);
}

static void on_welcome(void *context, message_t *message)
{
    newcomer_t *self = context;
    uint32_t number = unpack_u32(&message->body);
    fleet_unpack(&message->body, &self->fleet);
    if (message->type != MSG_WELCOME || message->body.failed || number == DAEMON_HEAD ||
        number >= self->fleet.tree.size)
        quit(&(problem_t){STATUS_RUNTIME, "the welcome from mpirun is damaged"});
    self->fleet.secret = self->invitation.secret;
    bool is_leaf = tree_child_count(self->fleet.tree, number) == 0;
    char *wanted = xasprintf("mca_@(dataplane_*|grpcomm_direct|grpcomm_%s|plm_%s).so",
                             self->fleet.grpcomm, is_leaf ? "" : self->fleet.plm);
    settings_adopt(&self->fleet.params, wanted);
    free(wanted);
    log_set_verbose(self->fleet.verbose);
    self->daemon = daemon_create(&self->fleet, number, self->link, &self->env,
                                 &(daemon_hooks_t){.finished = on_finished});
}

static void on_unwelcome(void *context, const char *why)
{
    problem_t problem;
    problem_set(&problem, STATUS_RUNTIME, "the launch ended before this daemon was part of it: %s",
                why);
    quit(&problem);
}

static void await_welcome(newcomer_t *self, link_t *link)
{
    static const link_handlers_t handlers = {on_welcome, on_unwelcome};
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

static link_t *link_over_stdio(void)
{
    static const char marker[] = "\n" STDIO_LINK_MARKER "\n";
    write_fully(STDOUT_FILENO, marker, strlen(marker));
    link_t *link = link_create(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    link_read_from(link, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    return link;
}

static bool should_redial(newcomer_t *self, const problem_t *problem)
{
    double waited = loop_now() - self->began;
    if (!self->joins || problem->status == STATUS_REFUSED ||
        (self->timeout > 0 && waited >= self->timeout))
        return false;
    if (waited >= JOIN_REMINDER_SECONDS && !self->reminded)
        log_notice("still waiting for mpirun at %s", problem->text);
    self->reminded = waited >= JOIN_REMINDER_SECONDS;
    return true;
}

static void on_dialed(void *context, link_t *link, const problem_t *problem)
{
    newcomer_t *self = context;
    if (link || self->invitation.has_stdio) {
        await_welcome(self, link ? link : link_over_stdio());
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
    newcomer_t *self = context;
    const invitation_t *invitation = &self->invitation;
    dial(&invitation->endpoints, &invitation->secret, invitation->daemon, invitation->dial_seconds,
         on_dialed, self);
}

static bool read_invitation(invitation_t *invitation, problem_t *problem)
{
    if (isatty(STDIN_FILENO))
        return refuse(problem, "mpirun starts this program by itself; see --help");
    for (invitation->daemon = DAEMON_UNKNOWN; invitation->daemon == DAEMON_UNKNOWN;) {
        strv_clear(&invitation->endpoints);
        bytes_t *frame = frame_read(STDIN_FILENO);
        if (!frame)
            return fail_with(problem, STATUS_RUNTIME,
                             "no invitation came on stdin; the launch agent must pass its stdin on "
                             "(no ssh -n; kubectl exec needs -i)");
        message_t message = message_open(frame);
        bool ok = invitation_read(&message.body, getenv("SLURMD_NODENAME"), invitation, problem);
        bytes_unref(frame);
        if (!ok)
            return false;
    }
    return true;
}

static bool prepare_to_join(newcomer_t *self, const char *endpoint, const char *secret_file,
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
    self->joins = true;
    self->invitation = (invitation_t){.daemon = DAEMON_UNKNOWN, .dial_seconds = JOIN_DIAL_SECONDS};
    strv_add(&self->invitation.endpoints, endpoint);
    return secret_read_file(secret_file, &self->invitation.secret, problem);
}

static bool read_arguments(newcomer_t *self, int argc, char **argv, problem_t *problem)
{
    static const struct option known[] = {
        {"join", required_argument, NULL, 'j'},    {"secret-file", required_argument, NULL, 's'},
        {"timeout", required_argument, NULL, 't'}, {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},       {0}};
    const char *endpoint = NULL, *secret_file = NULL;
    for (int letter; (letter = getopt_long(argc, argv, "hV", known, NULL)) != -1;) {
        if (letter == 'h' || letter == 'V')
            exit(fputs(letter == 'h' ? usage : "rollcalld (Rollcall) " PACKAGE_VERSION "\n",
                       stdout) < 0);
        if (letter == '?' || (letter == 't' && !parse_seconds(optarg, &self->timeout)))
            return refuse(problem, "%ssee --help",
                          letter == 't' ? "--timeout needs a number of seconds; " : "");
        endpoint = letter == 'j' ? optarg : endpoint;
        secret_file = letter == 's' ? optarg : secret_file;
    }
    if (optind < argc)
        return refuse(problem, "unexpected argument \"%s\"; see --help", argv[optind]);
    return endpoint || secret_file ? prepare_to_join(self, endpoint, secret_file, problem)
                                   : read_invitation(&self->invitation, problem);
}

int main(int argc, char **argv)
{
    static newcomer_t self;
    problem_t problem = {STATUS_RUNTIME, "libsodium cannot start"};
    log_set_program("rollcalld");
    signals_block();
    occupy_standard_descriptors();
    bool is_annex = argc == 2 && same_text(argv[1], ANNEX_OPTION);
    if (sodium_init() < 0 || (!is_annex && !read_arguments(&self, argc, argv, &problem)))
        return problem_report(&problem);
    self.env = daemon_prepare_process();
    if (is_annex)
        daemon_exit_process(annex_run());
    self.began = loop_now();
    self.redial = watch_timer(dial_parent, &self);
    dial_parent(&self);
    loop_run();
    return STATUS_RUNTIME;
}
