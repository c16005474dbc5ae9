/* The --filter language: comparisons of a hit's arguments, joined by &&, || and !. */
#pragma once

#include "base/buf.h"
#include "base/notice.h"
#include "base/value.h"
#include "base/vec.h"

#define FILTER_SIZE_MAX 4096
#define FILTER_DEPTH_MAX 64

struct filter;

/* Fails with ERROR_USAGE, pointing at the place. */
struct sdt_error *filter_parse(const char *text, struct filter **filter);
void filter_free(struct filter *filter);
DEFINE_AUTO_PTR(filter, filter_free)

/*
 * A filter tied to the arguments of one site. A name is an argument's, or argN for the one made
 * from operand N, or else pid, tid, cpu or comm. A comparison with an argument that the site
 * lacks is false, and so is one with a null argument, except "== null".
 */
struct bound_filter;

/* Fails with ERROR_USAGE if a text is compared with a number. The filter must outlive it. */
struct sdt_error *filter_bind(struct filter *filter, const struct argument *arguments,
			      const uint8_t *positions, size_t count, struct bound_filter **bound);
void bound_filter_free(struct bound_filter *bound);
/* Whether the filter has a name that the site lacks. */
bool bound_filter_lacks_argument(const struct bound_filter *bound);

/* Fails with ERROR_USAGE if the filter uses a name that no site bound so far has. */
struct sdt_error *filter_check_names(const struct filter *filter);

/* Whether it then fails only for names that are like none of those sites'. */
bool filter_may_fit_later(const struct filter *filter);

struct filter_subject {
	const struct value *values;
	int32_t pid, tid, cpu; /* -1 if unknown */
	const char *comm;
};

/* A hit passes also if the answer depends on what was cut off a value. */
bool bound_filter_test(const struct bound_filter *bound, const struct filter_subject *subject);
/* At the end: warns of such hits. The filter may be NULL. */
void filter_report(const struct filter *filter, const struct notifier *notifier);

/*
 * Appends an ftrace filter that lets through at least the hits that bound_filter_test() does. Each
 * of `fields` names the unsigned field that holds exactly the bits of that integer argument, or is
 * NULL. Returns false, and appends nothing, if the kernel could test nothing.
 */
bool bound_filter_for_kernel(const struct bound_filter *bound, const char *const *fields,
			     struct buf *out);
