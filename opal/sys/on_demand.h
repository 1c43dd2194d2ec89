/* A shared library that is loaded at the first call to it. Each library that a program is linked
 * with lengthens its start, its forks and its exit, on every host, whether or not the job uses it.
 *
 * One file lists the library's functions as rows of (result, name, parameters, arguments), and ends
 * with ON_DEMAND. That defines each function to pass its call on, so callers use the library's own
 * header as usual, and the compiler checks each row against that header. */
#pragma once

#include <pthread.h>

/* Each ends the process if it fails, as the dynamic linker would have. */
void *on_demand_open(const char *soname);
void *on_demand_find(void *library, const char *name);

/* `load` names a further function to define, which loads the library without calling it. */
#define ON_DEMAND(load, soname, FUNCTIONS)                                                         \
    static struct {                                                                                \
        FUNCTIONS(ON_DEMAND_POINTER)                                                               \
    } found;                                                                                       \
    static void find_all(void)                                                                     \
    {                                                                                              \
        void *library = on_demand_open(soname);                                                    \
        FUNCTIONS(ON_DEMAND_FIND)                                                                  \
    }                                                                                              \
    void load(void)                                                                                \
    {                                                                                              \
        static pthread_once_t once = PTHREAD_ONCE_INIT;                                            \
        pthread_once(&once, find_all);                                                             \
    }                                                                                              \
    static void (*const ensure_loaded)(void) = load;                                               \
    FUNCTIONS(ON_DEMAND_FORWARD)

#define ON_DEMAND_POINTER(result, name, parameters, arguments) __typeof__(name) *(name);
#define ON_DEMAND_FIND(result, name, parameters, arguments)                                        \
    found.name = (__typeof__(name) *) on_demand_find(library, #name);
#define ON_DEMAND_FORWARD(result, name, parameters, arguments)                                     \
    result name parameters                                                                         \
    {                                                                                              \
        ensure_loaded();                                                                           \
        return found.name arguments;                                                               \
    }
