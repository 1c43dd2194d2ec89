#include "orte/features/doctor/libraries.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <spawn.h>
#include <unistd.h>

#include "opal/sys/blocking.h"
#include "opal/sys/elf_file.h"
#include "opal/sys/files.h"
#include "opal/util/text.h"
#include "orte/libraries/linkage.h"

enum { SHOWN_HASH_BYTES = 4 };

/* "/usr/lib/libm.so.6 (build 1a2b3c4d)". Two hosts may have different files at one path. A build id
 * tells those apart without reading them whole. */
static phrase_t identify(const char *path)
{
    bytes_t *build_id;
    size_t size = 0;
    elf_read_sections(path, (const char *[]){".note.gnu.build-id"}, &build_id, 1);
    char *contents = build_id ? NULL : file_read(path, &size), *real = realpath(path, NULL);
    uint8_t hash[crypto_generichash_BYTES];
    crypto_generichash(hash, sizeof hash, build_id ? build_id->data : (uint8_t *) contents,
                       build_id ? build_id->size : size, NULL, 0);
    char digits[2 * SHOWN_HASH_BYTES + 1];
    phrase_t identity = phrase_of("%s (build %s)", real ? real : path,
                                  sodium_bin2hex(digits, sizeof digits, hash, SHOWN_HASH_BYTES));
    bytes_unref(build_id);
    free(contents);
    free(real);
    return identity;
}

void libraries_check_installed(uint32_t self, const strv_t *env, checks_t *checks)
{
    static const char *const known[][2] = {{OPEN_MPI_SONAME, "Open MPI"},
                                           {"libmpi.so.12", "MPICH or its kin"},
                                           {"libmpich.so.12", "MPICH"}};
    strv_t found = {0};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        char *path = linkage_find_library(known[i][0], env_get(env, "LD_LIBRARY_PATH"));
        if (path)
            strv_addf(&found, "%s in %s", known[i][1], identify(path).text);
        free(path);
    }
    char *list = strv_join(&found, ", ");
    checks_add(checks, self, CHECK_LIBRARIES, NULL, "%s", *list ? list : "none on the library path")
        ->subject = xstrdup("their MPI libraries");
    free(list);
    strv_clear(&found);
}

/* Returns ldd's output and errors, or NULL with errno set. The daemon reaps every child. */
static FILE *start_ldd(const char *path, const char *folder, const strv_t *env)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    char *const argv[] = {"sh",
                          "-c",
                          "cd \"$0\" 2>/dev/null; PATH=/usr/bin:/bin LC_ALL=C exec ldd \"$1\"",
                          (char *) folder,
                          (char *) path,
                          NULL};
    int error = posix_spawn(NULL, "/bin/sh", &actions, NULL, argv, env->items);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (!error)
        return fdopen(ends[0], "r");
    close(ends[0]);
    errno = error;
    return NULL;
}

/* ldd prints "NAME => PATH (ADDRESS)" or "NAME => not found" for a library. Other lines with an
 * address are for the linker itself. Lines that are not indented are errors, such as a version of a
 * library that is too old. Returns whether the line names a library. */
static bool take_line(uint32_t self, char *line, checks_t *checks)
{
    char *arrow = strstr(line, " => "), *address = strrchr(line, '(');
    if (*line != '\t' && !after_prefix(line, "ldd: warning"))
        checks_add(checks, self, CHECK_PROGRAM, "load the modules that it was built with", "%s",
                   trim(line));
    if (*line != '\t' || !arrow)
        return false;
    *arrow = '\0';
    const char *name = trim(line);
    check_t *check;
    if (address && address > arrow) {
        *address = '\0';
        check = checks_add(checks, self, CHECK_PROGRAM, NULL, "%s is %s", name,
                           identify(trim(arrow + strlen(" => "))).text);
    } else {
        check = checks_add(checks, self, CHECK_PROGRAM,
                           "install it there, or add its folder to LD_LIBRARY_PATH",
                           "%s is not found", name);
    }
    check->subject = xstrdup(name);
    return true;
}

static void check_loaded(uint32_t self, const char *path, const char *folder, const strv_t *env,
                         checks_t *checks)
{
    FILE *listing = start_ldd(path, folder, env);
    if (!listing) {
        checks_add(checks, self, CHECK_PROGRAM, "raise that limit", "cannot run ldd: %s",
                   strerror(errno));
        return;
    }
    char *line = NULL;
    size_t count = 0;
    for (size_t room = 0; getline(&line, &room, listing) > 0; call_note_path(path))
        count += take_line(self, line, checks);
    checks_add(checks, self, CHECK_PROGRAM, NULL, "it loads %zu librar%s as it starts", count,
               count == 1 ? "y" : "ies");
    free(line);
    fclose(listing);
}

void libraries_check_program(uint32_t self, const checkup_t *checkup, const strv_t *env,
                             checks_t *checks)
{
    const char *folder = checkup->folder ? checkup->folder : "/";
    char *path = linkage_find_program(checkup->program, folder, env);
    if (!path) {
        checks_add(checks, self, CHECK_PROGRAM, "install it there, or use --preload-binary",
                   "%s is not found", checkup->program);
        return;
    }
    checks_add(checks, self, CHECK_PROGRAM, NULL, "%s", identify(path).text)->subject =
        xstrdup(PROGRAM_SUBJECT);
    linkage_t linkage = linkage_of_file(path);
    if (linkage.entries)
        check_loaded(self, path, folder, env, checks);
    else
        checks_add(
            checks, self, CHECK_PROGRAM, NULL,
            "it is static or a script; for a script, name the program or the module that uses MPI");
    linkage_clear(&linkage);
    free(path);
}
