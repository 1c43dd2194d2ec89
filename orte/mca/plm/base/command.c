#include "orte/mca/plm/base/command.h"

#include "opal/mca/params.h"
#include "opal/util/text.h"
#include "orte/mca/plm/base/invitation.h"

bool daemon_command_check(problem_t *problem)
{
    strv_t words = {0};
    bool ok = split_words(param_text("plm_launch_agent"), &words);
    strv_clear(&words);
    return ok || refuse(problem, "--launch-agent has an unmatched quote");
}

/* Open MPI's recipes end it with their own daemon's name, for which ours then stands. True if it
 * ends with a rollcalld of the user's choice. */
static bool add_wrapper(strv_t *words)
{
    strv_t given = {0};
    split_words(param_text("plm_launch_agent"), &given);
    const char *last = given.count ? basename(given.items[given.count - 1]) : "";
    size_t kept = given.count - (same_text(last, "orted") || same_text(last, "prted"));
    bool names_daemon = same_text(last, "rollcalld");
    if (kept > 0 && strchr(given.items[0], '='))
        strv_add(words, "env");
    for (size_t i = 0; i < kept; i++)
        strv_add(words, given.items[i]);
    strv_clear(&given);
    return names_daemon;
}

static void add_daemon(strv_t *words, const fleet_t *fleet)
{
    if (*param_text("plm_daemon_path") && fleet->style == PLM_TREE) {
        /* The login shell may be csh or fish, so the choice is left to sh. */
        strv_add(words, "/bin/sh");
        strv_add(words, "-c");
        strv_add(words, "a=$1 b=$2; shift 2; for d in \"$a\" \"$b\"; do test -f \"$d\" && test -x "
                        "\"$d\" && exec \"$d\" \"$@\"; done; "
                        "echo \"neither $a nor $b is a program\" >&2; exit 127");
        strv_add(words, "sh");
        strv_add(words, param_text("plm_daemon_path"));
    }
    strv_add(words, fleet->daemon_path);
}

strv_t daemon_command_words(const fleet_t *fleet, const char *invitation_file)
{
    strv_t words = {0};
    if (!add_wrapper(&words))
        add_daemon(&words, fleet);
    if (invitation_file)
        strv_addf(&words, "--" INVITATION_OPTION "=%s", invitation_file);
    return words;
}

char *daemon_command_for_shell(strv_t *words)
{
    strv_t quoted = {0};
    strv_add(&quoted, "exec");
    for (size_t i = 0; i < words->count; i++)
        strv_take(&quoted, shell_quote(words->items[i]));
    char *command = strv_join(&quoted, " ");
    strv_clear(&quoted);
    strv_clear(words);
    return command;
}
