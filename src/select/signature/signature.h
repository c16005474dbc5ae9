/* What sdt knows of programs: the user's signature files, and those built into it. */
#pragma once

#include "base/notice.h"
#include "select/signature/fit.h"

/*
 * Declarations come in layers, of which the first that has an answer gives it: the user's chosen
 * presets, the rest of the user's files, the chosen built-in presets, the other built-in ones.
 */
struct signatures;

/* The built-in signatures, and before them those of the given .d files. */
struct sdt_error *signatures_load(const struct strings *paths, struct signatures **signatures);
void signatures_free(struct signatures *signatures);
DEFINE_AUTO_PTR(signatures, signatures_free)

/* Each preset in turn, without a built-in one whose name the user's has; NULL after the last. */
struct preset *signatures_preset(const struct signatures *signatures, size_t index);
struct sdt_error *signatures_choose_preset(struct signatures *signatures, struct preset *preset);
/* For --preset: chooses a preset by its name, or loads a file and chooses all its presets. */
struct sdt_error *signatures_choose(struct signatures *signatures, const char *name_or_file);

/* The first declaration of each probe in turn; NULL after the last. */
const struct signature *signatures_probe(const struct signatures *signatures, size_t index);
/* Whether the spec matches a probe that has a signature. */
bool signatures_know(const struct signatures *signatures, const struct spec *spec);
/* One for each probe that sdt knows by itself, in a preset or not; NULL past the last. */
const struct signature *signatures_built_in(const struct signatures *signatures, size_t index);
/* Each declared pair in turn; NULL after the last. A pair hides later ones of its name. */
const struct trace_pair *signatures_pair(const struct signatures *signatures, size_t index);
/* Each layer in turn, or only those of the user's files; NULL after the last. */
const struct declarations *signatures_layer(const struct signatures *signatures, size_t index);
const struct declarations *signatures_given_layer(const struct signatures *signatures,
						  size_t index);
/* These two are of all files, whichever presets are chosen. The words have commas between them. */
const struct launchers *signatures_launchers(const struct signatures *signatures);
const char *signatures_secret_words(struct signatures *signatures);
/* As in a trace's header. */
const char *signatures_statements(struct signatures *signatures);
/* What is known of why a binary that has the provider lacks the probe; or NULL. */
const char *signatures_explain_missing(const struct signatures *signatures, const struct spec *spec,
				       const char *found_probe);

/* For stacks: adds the probes that name compiled code, of the providers that the specs have. */
struct sdt_error *signatures_imply_code(const struct signatures *signatures, struct specs *specs);

typedef bool probe_test(const void *context, const char *provider, const char *name);

/* Warns of each of the user's files that declares probes, but none which passes the test. */
void signatures_warn_unused(const struct signatures *signatures, probe_test *is_used,
			    const void *context, const struct notifier *notifier);

/* Each is NULL if there is none. */
struct signature_match {
	const struct signature *signature; /* the first that fits the site's note */
	/* One of the user's that does not fit, if none of theirs does. Given once for a probe. */
	const struct signature *passed_over;
	const struct remark *silence_hint, *warning, *code;
	const struct spec *typed;   /* of a chosen preset, also if -e has narrowed that */
	const struct spec *further; /* has the arguments that expressions add */
};

struct sdt_error *signatures_match(const struct signatures *signatures, const struct binary *binary,
				   const struct site *site, struct signature_match *match);
