/* rollcall new */
#include <errno.h>
#include <sys/stat.h>

#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/tools/rollcall/commands.h"

static const char usage[] =
    "usage: rollcall new grpcomm NAME [--from ring|pipeline]\n"
    "Makes the folder NAME, with a working allgather to change and a Makefile for it.\n";

static bool check_name(const char *framework, const char *name, problem_t *problem)
{
    if (!name || !same_text(framework, "grpcomm"))
        return refuse(
            problem,
            "say `rollcall new grpcomm NAME`; other frameworks take no outside components");
    if (*name < 'a' || *name > 'z' || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] ||
        strlen(name) >= ROLLCALL_NAME_SIZE)
        return refuse(problem,
                      "a component's name is a small letter and then up to %d small letters, "
                      "digits and underscores, not \"%s\"",
                      ROLLCALL_NAME_SIZE - 2, name);
    return !component_find(framework, name, problem) ||
           refuse(problem, "there is a component named %s already; choose another name", name);
}

static void fill_in(FILE *out, const char *text, const char *name)
{
    for (const char *mark; (mark = strstr(text, "@NAME@")); text = mark + strlen("@NAME@"))
        fprintf(out, "%.*s%s", (int) (mark - text), text, name);
    fputs(text, out);
}

/* Takes `target`. */
static bool copy_template(const char *template, char *target, const char *name, problem_t *problem)
{
    char *source = installed_path(template), *text = file_read_text(source, "template", problem);
    FILE *out = text ? fopen(target, "wx") : NULL;
    if (out)
        fill_in(out, text, name);
    bool ok = text &&
              ((out && fclose(out) == 0) ||
               fail_with(problem, STATUS_RUNTIME, "cannot write %s: %s", target, strerror(errno)));
    free(text);
    free(source);
    free(target);
    return ok;
}

int new_main(char **words)
{
    const char *operands[2] = {0}, *model = "ring";
    problem_t problem;
    if (!read_flags(words, (flag_t[]){{"--from", &model, false}, {0}}, usage, operands, 2, NULL,
                    &problem) ||
        !check_name(operands[0], operands[1], &problem) ||
        !(same_text(model, "ring") || same_text(model, "pipeline") ||
          refuse(&problem, "--from takes ring or pipeline, not \"%s\"", model)))
        return problem_report(&problem);
    const char *name = operands[1];
    char template[64];
    snprintf(template, sizeof template, "share/rollcall/template/%s.c", model);
    if (!(mkdir(name, 0777) == 0 ||
          refuse(&problem, "cannot make the folder %s: %s", name, strerror(errno))) ||
        !copy_template(template, xasprintf("%s/%s.c", name, name), name, &problem) ||
        !copy_template("share/rollcall/template/component.mk", xasprintf("%s/Makefile", name), name,
                       &problem))
        return problem_report(&problem);
    fill_in(stdout,
            "Made @NAME@/@NAME@.c and @NAME@/Makefile. Next:\n  make -C @NAME@\n  rollcall check "
            "@NAME@/mca_grpcomm_@NAME@.so\n",
            name);
    return 0;
}
