/* The files that have armed sites, and what happens to them during a recording. */
#pragma once

#include "record/sites.h"

struct armed_files;

/* Both must outlive it. */
struct sdt_error *armed_files_new(struct search *search, struct sites *sites,
				  const struct notifier *notifier, struct armed_files **files);
void armed_files_free(struct armed_files *files);
DEFINE_AUTO_PTR(armed_files, armed_files_free)

struct sdt_error *armed_files_add(struct armed_files *files, const struct binary *binary);
size_t armed_files_count(const struct armed_files *files);
/* By its inode number alone, so it may say yes of another file. */
bool armed_files_may_include(const struct armed_files *files, const struct mapping *mapping);

/* It is readable when one of the files was touched. */
int armed_files_descriptor(const struct armed_files *files);
/*
 * Disarms a file that was overwritten, and warns of one that another has replaced. Unless
 * `in_any_case`, it looks only if the descriptor was readable.
 */
struct sdt_error *armed_files_check(struct armed_files *files, bool in_any_case);

/* At the end: warns of a file that was removed, since its successor may have had another name. */
void armed_files_report(const struct armed_files *files);

/*
 * Whether the process maps an armed file. Warns where it only seems to: if it runs the code of a
 * site from other memory, or the file as it was before overlayfs copied it up.
 */
bool armed_files_check_process(struct armed_files *files, int32_t pid);
