/* The probes that a search came across, to suggest in place of a name that matched nothing. */
#pragma once

#include "base/map.h"
#include "select/spec/spec.h"

/* Further names, and longer ones, are not kept. */
#define NEAREST_NAMES_MAX 16384
#define NEAREST_NAME_SIZE 256

/* All zeros is an empty set. */
struct probe_names {
	struct strings list; /* "provider:name" */
	struct strmap set;
	struct arena arena;
};

struct sdt_error *probe_names_add(struct probe_names *names, const char *provider,
				  const char *name);
void probe_names_release(struct probe_names *names);

/* For a spec that matched nothing: an error if it is just the name of a provider among these. */
struct sdt_error *probe_names_refuse_provider(const struct probe_names *names,
					      const struct spec *spec);
/* Appends "did you mean ...?" with up to three names, if any is near. */
bool probe_names_suggest(const struct probe_names *names, const struct spec *spec, struct buf *out);
/* Appends "the providers there are ...", if there are any. */
bool probe_names_list_providers(const struct probe_names *names, struct buf *out);

#define SUGGESTIONS_MAX 3

/* The names that are nearest to a wrong one, of those seen so far. All zeros is a new one. */
struct nearest {
	const char *names[SUGGESTIONS_MAX];
	size_t count, score;
};

void nearest_consider(struct nearest *nearest, const char *typed, const char *name);
/* Appends "did you mean ...?", if any was near. */
bool nearest_put(const struct nearest *nearest, struct buf *out);
/* Whether any of the names is near. */
bool nearest_any(const struct strings *names, const char *typed);
