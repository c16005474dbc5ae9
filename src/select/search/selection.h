/* The search for the sites that the specs ask for. It only grows, one place at a time. */
#pragma once

#include "base/proc.h"
#include "probe-cache/cache/cache.h"
#include "select/wanted.h"

struct selection;

/* All four must outlive the selection. */
struct sdt_error *selection_new(const struct specs *specs, const struct signatures *signatures,
				struct cache *cache, const struct notifier *notifier,
				struct selection **selection);
void selection_free(struct selection *selection);
DEFINE_AUTO_PTR(selection, selection_free)

/*
 * Each looks in some binaries, once for each file whatever its path, and keeps open only those
 * with a wanted site. A site that is unsafe to arm is left out, with a warning.
 */

/* A file that the user named: one that cannot be read is an error. */
struct sdt_error *selection_add_file(struct selection *selection, const char *path);
/* The executable at `path`, and the libraries that the loader would bring. Runs nothing. */
struct sdt_error *selection_add_program(struct selection *selection, const char *path);
/* What a process has mapped. Fails with errnum ESRCH if it is gone. */
struct sdt_error *selection_add_process(struct selection *selection, int32_t pid);
/* A file that the user named, as a process sees that path. Says whether it has one there. */
struct sdt_error *selection_add_file_of(struct selection *selection, int32_t pid, const char *path,
					bool *found);
/*
 * One new executable mapping. Quick for a file seen before, in bounded memory. If the process has
 * ended, the file is sought as its `relative` sees it.
 */
struct sdt_error *selection_add_mapping(struct selection *selection, int32_t pid, int32_t relative,
					const struct mapping *mapping);
/*
 * The programs that a script or wrapper is likely to run: its interpreter, and the executables
 * that its arguments or its text name, each with its libraries.
 */
struct sdt_error *selection_add_wrapped(struct selection *selection, const char *path,
					char *const *argv, const struct launchers *launchers);

/* These three look only for the specs that are still unmatched, and pass over bad files. */
struct sdt_error *selection_search_file(struct selection *selection, const char *path);
struct sdt_error *selection_search_cache(struct selection *selection);
struct sdt_error *selection_search_processes(struct selection *selection);

/* Whether some binary in the cache has the spec's probes. It adds none. */
bool selection_cache_knows(const struct selection *selection, const struct spec *spec);
/* The binary was overwritten, so its file is a new one when it is next seen. */
void selection_forget(struct selection *selection, const struct binary *outdated);

/* Sites keep their index and their address. Those of one binary are adjacent. */
size_t selection_count(const struct selection *selection);
const struct wanted_site *selection_site(const struct selection *selection, size_t index);

/* The names of all the probes that it has come across, wanted or not. */
const struct probe_names *selection_names(const struct selection *selection);

/* Fails if a name in the user's signature files is a slip for one in the binaries so far. */
struct sdt_error *selection_check_spelling(const struct selection *selection);

/* `spec` is an item of the selection's specs. */
bool selection_is_matched(const struct selection *selection, const struct spec *spec);
/* Counts a spec as matched, by something that is not a binary. */
void selection_mark_matched(struct selection *selection, const struct spec *spec);
/* The error for an unmatched spec: where sdt looked and, as the hint, the nearest names. */
ERROR_RESULT selection_explain(const struct selection *selection, const struct spec *spec);
/* Whether an unmatched spec is near a name that is known. */
bool selection_suspects_typo(const struct selection *selection, const struct spec *spec);
