/* What we have put in a folder that ranks write to as well, so that only that is removed. The list
 * is a file beside the folder, where whoever outlives the daemon finds it too. */
#pragma once

#include <stdbool.h>

/* These two are false with errno set. */
bool copy_list_create(const char *folder);
/* Notes a file or folder, by its path within `folder`, as it is now. A folder comes before what is
 * in it. */
bool copy_list_add(const char *folder, const char *name);

/* Removes the files that are as they were noted, the folders that this leaves empty, and the list.
 * True if that was all. */
bool copy_list_remove_unchanged(const char *folder);
