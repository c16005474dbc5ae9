/*
 * Whether two things are the same file to a uprobe, which sits on the inode that holds the cached
 * pages. Device and inode numbers do not tell: two overlay mounts of one file differ in them, while
 * a copied-up file or a btrfs snapshot can agree with its origin. So the pages themselves are
 * compared.
 */
#pragma once

#include "base/proc.h"

/* Without root, which may see where pages lie, it goes by device and inode. */
bool same_file(int left, int right);

/* False only if the process is seen to map the pages of another file than `fd` there. */
bool mapping_may_be_of(int32_t pid, const struct mapping *mapping, int fd);
/* Whether it has the file's code mapped now. `inode` is what proc_mapped_id() gives. */
bool process_runs_file(int32_t pid, int fd, uint64_t inode);
/* Replaces the list by all the processes that do. */
struct sdt_error *list_processes_running(int fd, struct ids *pids);
